#include "../common.h"

void add_columns(const int *matrix, int *sums, int rows, int width);

enum { SIDE = 4000 };
static int matrix[SIDE * SIDE], sums[SIDE];

int main(void) {
  for (int i = 0; i < SIDE * SIDE; i++)
    matrix[i] = i & 255;
  for (int round = 0; round < 30; round++)
    add_columns(matrix, sums, SIDE, SIDE);
  print_hash(sums, sizeof sums);
}
