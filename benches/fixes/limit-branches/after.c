int keep_large(const int *in, int *out, int count, int least) {
  int kept = 0;
  for (int i = 0; i < count; i++) {
    int value = in[i];
    out[kept] = value;
    kept += value >= least;
  }
  return kept;
}
