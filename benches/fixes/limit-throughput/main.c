#include "../common.h"

void window_sums(const unsigned *in, unsigned *out, int count, int width);

enum { COUNT = 2048 };
static unsigned in[COUNT], out[COUNT];

int main(void) {
  for (int i = 0; i < COUNT; i++)
    in[i] = random_word();
  for (int round = 0; round < 50000; round++)
    window_sums(in, out, COUNT, 64);
  print_hash(out, sizeof out);
}
