void window_sums(const unsigned *in, unsigned *out, int count, int width) {
  unsigned sum = 0;
  for (int i = 0; i < count; i++) {
    sum += in[i];
    int start = i + 1 - width;
    if (start >= 0) {
      out[start] = sum;
      sum -= in[start];
    }
  }
}
