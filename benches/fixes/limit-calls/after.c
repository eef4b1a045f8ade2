static inline int clamp(int value) { return value > 255 ? 255 : value; }

void clamp_all(int *values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = clamp(values[i]);
}
