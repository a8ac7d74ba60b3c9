#pragma once
#include <cuda_runtime.h>

constexpr int kBins = 64;

__host__ __device__ int binOf(unsigned value);

// Adds each of `size` values to its bin. It takes device memory.
void countBins(const unsigned *values, int size, unsigned *counts);
