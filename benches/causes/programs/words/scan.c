#include "table.h"

static int is_letter(unsigned char c) {
  return (unsigned)((c | 32) - 'a') < 26;
}

size_t count_words(Table *table, const unsigned char *text, size_t size) {
  size_t words = 0;
  for (size_t at = 0; at < size; at++) {
    size_t start = at;
    while (at < size && is_letter(text[at])) at++;
    if (at == start) continue;
    unsigned hash = hash_word(text + start, at - start);
    table_find(table, text + start, at - start, hash)->count++;
    words++;
  }
  return words;
}
