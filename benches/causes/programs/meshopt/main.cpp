#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "meshoptimizer.h"

struct Vertex {
  float position[3];
  unsigned colour;
};

struct Mesh {
  std::vector<Vertex> vertices;
  std::vector<unsigned> indices;
};

static Mesh terrain(unsigned side) {
  Mesh mesh;
  for (unsigned y = 0; y < side; y++)
    for (unsigned x = 0; x < side; x++) {
      mesh.vertices.push_back({{float(x), float(y), x * y % 17 * 0.25f}, x / 4 * 0x010203});
      unsigned at = y * side + x;
      if (x && y) mesh.indices.insert(mesh.indices.end(), {at - side - 1, at - side, at, at - side - 1, at, at - 1});
    }
  return mesh;
}

// Usage: app pack|cache|simplify ROUNDS
int main(int count, char **words) {
  if (count != 3) return 2;
  std::string step = words[1];
  Mesh mesh = terrain(100);
  size_t vertices = mesh.vertices.size(), indices = mesh.indices.size(), sum = 0;
  std::vector<unsigned char> packed(1 << 20);
  std::vector<unsigned> out(indices);
  for (int left = atoi(words[2]); left; left--) {
    if (step == "pack") sum += meshopt_encodeVertexBuffer(packed.data(), packed.size(), mesh.vertices.data(), vertices, sizeof(Vertex));
    if (step == "cache") meshopt_optimizeVertexCache(out.data(), mesh.indices.data(), indices, vertices);
#if MESHOPTIMIZER_VERSION >= 160
    if (step == "simplify") sum += meshopt_simplifySloppy(out.data(), mesh.indices.data(), indices, mesh.vertices[0].position, vertices, sizeof(Vertex), indices / 10, 1, nullptr);
#endif
  }
  printf("%zu %u\n", sum, out[100]);
}
