#pragma once
#include <vector>

struct Road {
  int to, length;
};

struct Graph {
  std::vector<std::vector<Road>> roads;

  static Graph grid(int side);
  std::vector<int> distances(int from) const;
};

std::vector<int> nearest(const std::vector<int> &distances, int count);
long spread(const std::vector<int> &distances);
