#include "../common.h"

void count_buckets(const unsigned *hashes, int count, unsigned *buckets, unsigned size);

enum { COUNT = 4096, SIZE = 1024 };
static unsigned hashes[COUNT], buckets[SIZE];

int main(void) {
  for (int i = 0; i < COUNT; i++)
    hashes[i] = random_word();
  for (int round = 0; round < 40000; round++)
    count_buckets(hashes, COUNT, buckets, SIZE);
  print_hash(buckets, sizeof buckets);
}
