#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"
#include "zlib.h"

enum { SIZE = 200000 };
static unsigned char text[SIZE], packed[2 * SIZE];

static uLong pack(int level) {
  z_stream z = {.next_in = text, .avail_in = SIZE, .next_out = packed, .avail_out = sizeof packed};
  if (deflateInit2(&z, level, Z_DEFLATED, 16 + 15, 8, Z_DEFAULT_STRATEGY) || deflate(&z, Z_FINISH) != Z_STREAM_END) exit(1);
  deflateEnd(&z);
  return z.total_out;
}

static uLong unpack(uLong size) {
  z_stream z = {.next_in = packed, .avail_in = size, .next_out = text, .avail_out = SIZE};
  if (inflateInit2(&z, 16 + 15) || inflate(&z, Z_FINISH) != Z_STREAM_END) exit(1);
  inflateEnd(&z);
  return z.adler;
}

// Usage: app pack|unpack ROUNDS
int main(int count, char **words) {
  if (count != 3) return 2;
  make_text(text, SIZE);
  uLong size = pack(1), sum = 0;
  for (int left = atoi(words[2]); left; left--) sum += strcmp(words[1], "pack") ? unpack(size) : pack(1);
  printf("%lu\n", sum);
}
