// Splits a backup into chunks, and takes a digest and statistics of each. Usage: app ROUNDS
#include <stdio.h>
#include <stdlib.h>

#include "digest.h"
#include "text.h"

enum { SIZE = 100000 };
static unsigned char data[SIZE];

int main(int count, char **words) {
  if (count != 2) return 2;
  make_text(data, SIZE);
  uint64_t sum = 0;
  for (int round = atoi(words[1]); round > 0; round--)
    for (size_t at = 0, size; at < SIZE; at += size) {
      size = chunk_size(data + at, SIZE - at);
      sum ^= digest(data + at, size, round) + (uint64_t)smoothness(data + at, size);
    }
  printf("%llx\n", (unsigned long long)sum);
}
