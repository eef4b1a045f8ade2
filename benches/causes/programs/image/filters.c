#include "image.h"

void blend(Image *out, const Image *over, int alpha) {
  uint8_t *to = out->pixels;
  const uint8_t *from = over->pixels;
  int size = out->width * out->height;
  for (int i = 0; i < size; i++)
    to[i] = (from[i] * alpha + to[i] * (256 - alpha)) >> 8;
}

static void blur_row(uint8_t *out, const uint8_t *row, int width) {
  for (int x = 1; x < width - 1; x++)
    out[x] = (row[x - width] + row[x - 1] + 4 * row[x] + row[x + 1] + row[x + width]) / 8;
}

void blur(Image *out, const Image *in) {
  int width = in->width;
  for (int y = 1; y < in->height - 1; y++)
    blur_row(out->pixels + y * width, in->pixels + y * width, width);
}

void apply_curve(Image *image, int gain) {
  uint8_t *pixels = image->pixels;
  int size = image->width * image->height, error = 0;
  for (int i = 0; i < size; i++) {
    int wanted = (pixels[i] - 128) * gain + error;
    error = wanted & 15;
    pixels[i] = clamp(128 + (wanted >> 4));
  }
}
