#include "world.h"

World::World(int count) : speeds(count), field(16384), next(16384) {
  for (int i = 0; i < count; i++) positions.push_back({i % 7 * 1.0, i % 11 * 0.5, i * 0.25});
  for (size_t i = 0; i < field.size(); i++) field[i] = 1 + i % 13;
}

void World::attract(double dt) {
  for (size_t i = 0; i < positions.size(); i++) {
    Vec force{};
    for (const Vec &other : positions) {
      Vec way = other - positions[i];
      force = force + way * (1 / (dot(way, way) + 0.1));
    }
    speeds[i] = speeds[i] + force * dt;
  }
}

void World::move(double dt) {
  for (size_t i = 0; i < positions.size(); i++) positions[i] = positions[i] + speeds[i] * dt;
}

void World::diffuse() {
  for (size_t i = 1; i + 1 < field.size(); i++)
    next[i] = 0.5f * field[i] + 0.25f * (field[i - 1] + field[i + 1]);
  field.swap(next);
}

float World::heat() const {
  float sum = 0;
  for (float value : field) sum += value * value;
  return sum;
}
