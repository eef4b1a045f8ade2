#include <stddef.h>
#include <stdint.h>

size_t chunk_size(const unsigned char *data, size_t size);
uint64_t digest(const unsigned char *data, size_t size, uint64_t seed);
double smoothness(const unsigned char *data, size_t size);
