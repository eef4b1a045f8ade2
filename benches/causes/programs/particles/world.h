#pragma once
#include <stddef.h>
#include <vector>

#include "vec.h"

class World {
public:
  explicit World(int count);
  void attract(double dt);
  void move(double dt);
  void diffuse();
  float heat() const;

private:
  std::vector<Vec> positions, speeds;
  std::vector<float> field, next;
};
