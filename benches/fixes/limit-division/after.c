void count_buckets(const unsigned *hashes, int count, unsigned *buckets, unsigned size) {
  for (int i = 0; i < count; i++)
    buckets[hashes[i] & (size - 1)]++;
}
