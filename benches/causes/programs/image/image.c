#include "image.h"

#include <stdlib.h>

Image image_new(int width, int height) {
  Image image = {width, height, calloc(width, height)};
  if (!image.pixels) abort();
  return image;
}

void fill_noise(Image *image, unsigned seed) {
  for (int i = 0; i < image->width * image->height; i++) {
    seed = seed * 1664525 + 1013904223;
    image->pixels[i] = seed >> 24;
  }
}

int median(const Image *image) {
  int counts[256] = {0}, size = image->width * image->height;
  for (int i = 0; i < size; i += 2) counts[image->pixels[i]]++;
  int level = 0;
  for (int seen = 0; (seen += counts[level]) < size / 4;) level++;
  return level;
}
