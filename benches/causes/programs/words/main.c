// Counts the words of some documents. Usage: app DOCUMENTS
#include <stdio.h>
#include <stdlib.h>

#include "table.h"
#include "text.h"

enum { SIZE = 100000, BUCKETS = 2048 };
static unsigned char text[SIZE];

int main(int count, char **words) {
  if (count != 2) return 2;
  make_text(text, SIZE);
  Table table = table_new(BUCKETS);
  size_t total = 0;
  for (int left = atoi(words[1]); left > 0; left--) total += count_words(&table, text, SIZE);
  printf("%zu words, %u different, the commonest %u times\n", total, table.size, table_most(&table));
}
