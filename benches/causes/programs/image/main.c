// Puts a logo on the frames of a film, and softens them. Usage: app FRAMES
#include <stdio.h>
#include <stdlib.h>

#include "image.h"

static int render(Image *frame, Image *scratch, const Image *logo) {
  blend(frame, logo, 40);
  blur(scratch, frame);
  blur(frame, scratch);
  apply_curve(frame, 20);
  return median(frame);
}

int main(int count, char **words) {
  if (count != 2) return 2;
  Image frame = image_new(514, 128), scratch = image_new(514, 128), logo = image_new(514, 128);
  fill_noise(&frame, 1);
  fill_noise(&logo, 2);
  long sum = 0;
  for (int left = atoi(words[1]); left > 0; left--) sum += render(&frame, &scratch, &logo);
  printf("%ld\n", sum);
}
