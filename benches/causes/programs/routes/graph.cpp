#include "graph.h"

#include <climits>
#include <queue>

Graph Graph::grid(int side) {
  Graph graph;
  graph.roads.resize(side * side);
  auto join = [&](int a, int b) {
    int length = 1 + (a * 31 + b * 17) % 23;
    graph.roads[a].push_back({b, length});
    graph.roads[b].push_back({a, length});
  };
  for (int at = 0; at < side * side; at++) {
    if (at % side) join(at, at - 1);
    if (at >= side) join(at, at - side);
  }
  return graph;
}

namespace {
struct Visit {
  int distance, town;
  bool operator<(const Visit &other) const { return distance > other.distance; }
};
}

std::vector<int> Graph::distances(int from) const {
  std::vector<int> best(roads.size(), INT_MAX);
  std::priority_queue<Visit> queue;
  queue.push({best[from] = 0, from});
  while (!queue.empty()) {
    Visit visit = queue.top();
    queue.pop();
    if (visit.distance > best[visit.town]) continue;
    for (const Road &road : roads[visit.town]) {
      int distance = visit.distance + road.length;
      if (distance < best[road.to]) queue.push({best[road.to] = distance, road.to});
    }
  }
  return best;
}
