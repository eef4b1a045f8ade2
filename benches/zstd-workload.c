// Compresses a file at several levels and reads it back. Usage: app FILE [ROUNDS]
#include <stdio.h>
#include <stdlib.h>

#include "zstd.h"

enum { MOST_BYTES = 1 << 24, READS = 8 };

int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  size_t room = ZSTD_compressBound(MOST_BYTES);
  char *text = malloc(MOST_BYTES), *packed = malloc(room);
  size_t size = fread(text, 1, MOST_BYTES, file);
  for (int rounds = argc > 2 ? atoi(argv[2]) : 1; rounds > 0; rounds--)
    for (int level = 1; level <= 13; level++) {
      size_t packed_size = ZSTD_compress(packed, room, text, size, level);
      for (int read = 0; read < READS; read++)
        if (ZSTD_decompress(text, size, packed, packed_size) != size)
          return 1;
    }
}
