void add_columns(const int *matrix, int *sums, int rows, int width) {
  for (int x = 0; x < width; x++)
    for (int y = 0; y < rows; y++)
      sums[x] += matrix[y * width + x];
}
