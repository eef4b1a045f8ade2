#include "../common.h"

int keep_large(const int *in, int *out, int count, int least);

enum { COUNT = 1 << 18 };
static int in[COUNT], out[COUNT];

int main(void) {
  for (int i = 0; i < COUNT; i++)
    in[i] = random_word() % 1000;
  int kept = 0;
  for (int round = 0; round < 500; round++)
    kept = keep_large(in, out, COUNT, 500);
  print_hash(out, kept * sizeof *out);
}
