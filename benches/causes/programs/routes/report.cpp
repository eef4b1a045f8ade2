#include "graph.h"

std::vector<int> nearest(const std::vector<int> &distances, int count) {
  std::vector<int> towns;
  std::vector<char> taken(distances.size());
  while (count--) {
    int best = -1;
    for (int town = 0; town < int(distances.size()); town++)
      if (!taken[town] && (best < 0 || distances[town] < distances[best])) best = town;
    taken[best] = true;
    towns.push_back(best);
  }
  return towns;
}

long spread(const std::vector<int> &distances) {
  long sum = 0;
  for (int distance : distances) {
    int root = 0;
    for (int bit = 16; bit; bit /= 2)
      if ((root + bit) * (root + bit) <= distance) root += bit;
    sum += root;
  }
  return sum;
}
