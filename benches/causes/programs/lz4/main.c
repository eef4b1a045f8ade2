#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lz4.h"
#include "text.h"

enum { SIZE = 200000 };
static char text[SIZE], packed[2 * SIZE];

// Usage: app pack|unpack ROUNDS
int main(int count, char **words) {
  if (count != 3) return 2;
  make_text((unsigned char *)text, SIZE);
  long size = LZ4_compress_default(text, packed, SIZE, sizeof packed), sum = 0;
  for (int left = atoi(words[2]); left; left--) {
    if (strcmp(words[1], "pack")) sum += LZ4_decompress_safe(packed, text, size, SIZE);
    else sum += LZ4_compress_default(text, packed, SIZE, sizeof packed);
  }
  printf("%ld\n", sum);
}
