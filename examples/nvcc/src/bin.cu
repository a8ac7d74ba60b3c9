#include "histogram.h"

__host__ __device__ int binOf(unsigned value) { return (value >> 16) % kBins; }
