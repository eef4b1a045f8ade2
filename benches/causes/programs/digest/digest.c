#include "digest.h"

#include <string.h>

size_t chunk_size(const unsigned char *data, size_t size) {
  uint32_t rolling = 0;
  for (size_t at = 2048; at < size; at++) {
    rolling = 2 * rolling + data[at] * 2654435761u;
    if (rolling >> 23 == 1) return at;
  }
  return size;
}

#define ROTATE(x, by) ((x) << (by) | (x) >> (64 - (by)))
#define MIX(a, b, c, d) (a += b, d = ROTATE(d ^ a, 32), c += d, b = ROTATE(b ^ c, 25))

uint64_t digest(const unsigned char *data, size_t size, uint64_t seed) {
  uint64_t a = seed, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7, i = 8, j = 9, k = 10, l = size;
  for (const unsigned char *end = data + size / 8 * 8; data < end; data += 8) {
    uint64_t word;
    memcpy(&word, data, 8);
    a ^= word;
    MIX(a, d, g, j), MIX(b, e, h, k), MIX(c, f, i, l);
    MIX(a, e, i, j), MIX(b, f, g, k), MIX(c, d, h, l);
  }
  return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k ^ l;
}

static double weight(unsigned char byte) {
  return byte * 0.01;
}

// Returns the energy that is left after three low-pass filters.
double smoothness(const unsigned char *data, size_t size) {
  double fast = 0, middle = 0, slow = 0, energy = 0;
  for (size_t at = 0; at < size; at += 4) {
    fast += 0.5 * (weight(data[at]) - fast);
    middle += 0.25 * (fast - middle);
    slow += 0.125 * (middle - slow);
    energy += slow * slow;
  }
  return energy;
}
