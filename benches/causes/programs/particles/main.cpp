// Moves particles in a field of heat. Usage: app STEPS
#include <cstdio>
#include <cstdlib>

#include "world.h"

int main(int count, char **words) {
  if (count != 2) return 2;
  World world(64);
  double heat = 0;
  for (int left = std::atoi(words[1]); left > 0; left--) {
    world.attract(0.01);
    world.move(0.01);
    world.diffuse();
    heat += world.heat();
  }
  std::printf("%.3g\n", heat);
}
