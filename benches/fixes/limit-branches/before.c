int keep_large(const int *in, int *out, int count, int least) {
  int kept = 0;
  for (int i = 0; i < count; i++)
    if (in[i] >= least)
      out[kept++] = in[i];
  return kept;
}
