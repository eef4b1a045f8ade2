int clamp(int value); // Defined in another file.

void clamp_all(int *values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = clamp(values[i]);
}
