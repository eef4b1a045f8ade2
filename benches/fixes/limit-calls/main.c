#include "../common.h"

void clamp_all(int *values, int count);

int clamp(int value) { return value > 255 ? 255 : value; }

enum { COUNT = 4096 };
static int values[COUNT];

int main(void) {
  for (int i = 0; i < COUNT; i++)
    values[i] = random_word() % 400;
  for (int round = 0; round < 60000; round++)
    clamp_all(values, COUNT);
  print_hash(values, sizeof values);
}
