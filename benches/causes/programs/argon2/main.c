#include <stdio.h>
#include <stdlib.h>

#include "argon2.h"

// Usage: app PASSES
int main(int count, char **words) {
  if (count != 2) return 2;
  unsigned char hash[32];
  if (argon2id_hash_raw(atoi(words[1]), 1024, 1, "password", 8, "somesalt", 8, hash, sizeof hash)) return 1;
  printf("%02x%02x\n", hash[0], hash[1]);
}
