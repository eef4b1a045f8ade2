double total(const double *values, int count) {
  double sums[4] = {0};
  int i = 0;
  for (; i < count - 3; i += 4)
    for (int j = 0; j < 4; j++)
      sums[j] += values[i + j];
  for (; i < count; i++)
    sums[0] += values[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}
