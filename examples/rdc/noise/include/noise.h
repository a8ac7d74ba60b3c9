#pragma once
#include <hip/hip_runtime.h>

__host__ __device__ unsigned scramble(unsigned value);
__host__ __device__ unsigned noiseAt(unsigned x, unsigned y);
