#include <stddef.h>

// Fills the buffer with words, which compress about as well as prose.
static void make_text(unsigned char *text, size_t size) {
  unsigned state = 1;
  for (size_t at = 0; at < size;) {
    state = state * 1664525 + 1013904223;
    unsigned word = (state >> 24) * (state >> 16 & 255) / 64 * 2654435761u;
    for (int left = 2 + word % 7; left && at < size; left--, word /= 13) text[at++] = 'a' + word % 26;
    if (at < size) text[at++] = ' ';
  }
}
