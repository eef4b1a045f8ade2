#include "table.h"

#include <stdlib.h>

Table table_new(unsigned buckets) {
  return (Table){calloc(buckets, sizeof(Entry *)), buckets - 1, 0};
}

unsigned hash_word(const unsigned char *word, unsigned length) {
  unsigned hash = 2166136261;
  for (unsigned i = 0; i < length; i++)
    hash = (hash ^ word[i]) * 16777619;
  return hash;
}

static int same(const Entry *entry, const unsigned char *word, unsigned length) {
  if (entry->length != length) return 0;
  for (unsigned i = 0; i < length; i++)
    if (entry->word[i] != word[i]) return 0;
  return 1;
}

Entry *table_find(Table *table, const unsigned char *word, unsigned length, unsigned hash) {
  Entry **bucket = &table->buckets[hash & table->mask];
  for (Entry *entry = *bucket; entry; entry = entry->next)
    if (entry->hash == hash && same(entry, word, length)) return entry;
  Entry *entry = malloc(sizeof *entry);
  *entry = (Entry){*bucket, word, length, hash, 0};
  table->size++;
  return *bucket = entry;
}

unsigned table_most(const Table *table) {
  unsigned most = 0;
  for (unsigned i = 0; i <= table->mask; i++)
    for (const Entry *entry = table->buckets[i]; entry; entry = entry->next)
      if (entry->count > most) most = entry->count;
  return most;
}
