#include <stddef.h>

typedef struct Entry {
  struct Entry *next;
  const unsigned char *word;
  unsigned length, hash, count;
} Entry;

typedef struct {
  Entry **buckets;
  unsigned mask, size;
} Table;

Table table_new(unsigned buckets);
Entry *table_find(Table *table, const unsigned char *word, unsigned length, unsigned hash);
unsigned hash_word(const unsigned char *word, unsigned length);
unsigned table_most(const Table *table);
size_t count_words(Table *table, const unsigned char *text, size_t size);
