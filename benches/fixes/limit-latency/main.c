#include "../common.h"

double total(const double *values, int count);

enum { COUNT = 4001 };
static double values[COUNT];

int main(void) {
  // Small whole numbers add up exactly in any order.
  for (int i = 0; i < COUNT; i++)
    values[i] = random_word() % 1000;
  double sum = 0;
  for (int round = 0; round < 80000; round++)
    sum += total(values, COUNT);
  print_hash(&sum, sizeof sum);
}
