void add_columns(const int *matrix, int *sums, int rows, int width) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < width; x++)
      sums[x] += matrix[y * width + x];
}
