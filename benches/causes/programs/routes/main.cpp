// Rates some places for a depot. Usage: app DEPOTS
#include <cstdio>
#include <cstdlib>

#include "graph.h"

static long rate(const Graph &graph, int depot) {
  std::vector<int> distances = graph.distances(depot);
  long cost = spread(distances);
  for (int town : nearest(distances, 4)) cost += distances[town];
  return cost;
}

int main(int count, char **words) {
  if (count != 2) return 2;
  Graph graph = Graph::grid(50);
  long sum = 0;
  for (int depot = 0; depot < std::atoi(words[1]); depot++) sum += rate(graph, depot * 37 % 2500);
  std::printf("%ld\n", sum);
}
