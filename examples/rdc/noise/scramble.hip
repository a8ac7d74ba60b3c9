#include "noise.h"

__host__ __device__ unsigned scramble(unsigned value) {
  for (int round = 0; round < 3; round++) value = (value ^ (value >> 15)) * 2654435761u + 1;
  return value;
}
