void window_sums(const unsigned *in, unsigned *out, int count, int width) {
  for (int i = 0; i + width <= count; i++) {
    unsigned sum = 0;
    for (int j = 0; j < width; j++)
      sum += in[i + j];
    out[i] = sum;
  }
}
