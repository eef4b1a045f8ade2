#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/dsp/dsp.h"

enum { SIDE = 128 };
static uint8_t original[SIDE][BPS], decoded[SIDE][BPS];

static double similarity(void) {
  double sum = 0;
  for (int y = 0; y < SIDE - 7; y++)
    for (int x = 0; x < BPS - 7; x++) sum += VP8SSIMGet(&original[y][x], BPS, &decoded[y][x], BPS);
  return sum;
}

// Compares the macroblocks as the encoder does when it picks a mode.
static double distortion(void) {
  static const uint16_t weights[16] = {38, 32, 20, 9, 32, 28, 17, 7, 20, 17, 10, 4, 9, 7, 4, 2};
  long sum = 0;
  for (int y = 0; y < SIDE; y += 16)
    for (int x = 0; x < BPS; x += 16) {
      sum += VP8SSE16x16(&original[y][x], &decoded[y][x]);
      sum += VP8TDisto16x16(&original[y][x], &decoded[y][x], weights);
    }
  return sum;
}

// Usage: app ssim|distortion ROUNDS
int main(int count, char **words) {
  if (count != 3) return 2;
  // This picks the plain C routines, on any processor.
  extern VP8CPUInfo VP8GetCPUInfo;
  VP8GetCPUInfo = NULL;
  VP8EncDspInit();
  VP8SSIMDspInit();
  unsigned state = 1;
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < BPS; x++) {
      state = state * 1664525 + 1013904223;
      original[y][x] = 3 * x + y;
      decoded[y][x] = original[y][x] + (state >> 29);
    }
  double sum = 0;
  for (int left = atoi(words[2]); left; left--) sum += strcmp(words[1], "ssim") ? distortion() : similarity();
  printf("%.1f\n", sum);
}
