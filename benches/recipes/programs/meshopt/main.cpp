// Simplifies, reorders and encodes a landscape. Usage: app SIDE HILLS
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "meshoptimizer.h"

struct Vertex { float x, y, z; };

int main(int count, char **words) {
  if (count != 3) return 2;
  unsigned side = std::atoi(words[1]);
  float step = std::atof(words[2]) * 6.28f / side;
  std::vector<Vertex> vertices;
  std::vector<unsigned> indices;
  for (unsigned row = 0; row < side; row++)
    for (unsigned column = 0; column < side; column++) {
      unsigned at = row * side + column;
      vertices.push_back({float(column), float(row), 3 * std::sin(row * step) * std::cos(column * step)});
      if (row && column) indices.insert(indices.end(), {at, at - 1, at - side, at - 1, at - side - 1, at - side});
    }

  unsigned *all = indices.data();
  size_t kept = meshopt_simplify(all, all, indices.size(), &vertices[0].x, vertices.size(), sizeof(Vertex), indices.size() / 3, 1, 0, nullptr);
  meshopt_optimizeVertexCache(all, all, kept, vertices.size());
  size_t used = meshopt_optimizeVertexFetch(vertices.data(), all, kept, vertices.data(), vertices.size(), sizeof(Vertex));
  std::vector<unsigned char> bytes(20 * indices.size());
  size_t of_indices = meshopt_encodeIndexBuffer(bytes.data(), bytes.size(), all, kept);
  size_t of_vertices = meshopt_encodeVertexBuffer(bytes.data(), bytes.size(), vertices.data(), used, sizeof(Vertex));
  std::printf("%zu %zu %zu\n", kept, of_indices, of_vertices);
}
