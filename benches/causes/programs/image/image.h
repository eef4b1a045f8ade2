#include <stdint.h>

typedef struct {
  int width, height;
  uint8_t *pixels;
} Image;

Image image_new(int width, int height);
void fill_noise(Image *image, unsigned seed);
void blend(Image *out, const Image *over, int alpha);
void blur(Image *out, const Image *in);
void apply_curve(Image *image, int gain);
int median(const Image *image);

static inline uint8_t clamp(int value) {
  return value < 0 ? 0 : value > 255 ? 255 : value;
}
