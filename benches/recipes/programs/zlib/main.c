// Packs a file at three levels, and unpacks it again. Usage: app FILE
#include <stdio.h>

#include "zlib.h"

static Bytef text[1 << 20], packed[1 << 21];

int main(int count, char **words) {
  FILE *file = count == 2 ? fopen(words[1], "rb") : NULL;
  if (!file) return 2;
  uLongf size = fread(text, 1, sizeof text, file);
  for (int level = 1; level < 9; level += 3) {
    uLongf packed_size = sizeof packed;
    if (compress2(packed, &packed_size, text, size, level) || uncompress(text, &size, packed, packed_size)) return 1;
    printf("%lu %lx\n", packed_size, crc32(0, text, size));
  }
}
