#include <stdint.h>
#include <stdio.h>

static inline uint32_t random_word(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 32;
}

static inline void print_hash(const void *data, size_t size) {
  uint32_t hash = 2166136261;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 16777619;
  printf("%u\n", hash);
}
