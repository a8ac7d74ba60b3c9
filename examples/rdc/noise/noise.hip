#include "noise.h"

__host__ __device__ unsigned noiseAt(unsigned x, unsigned y) { return scramble(x ^ scramble(y)); }
