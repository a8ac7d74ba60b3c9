extern "C" __global__ void square(int *values) { values[threadIdx.x] *= values[threadIdx.x]; }
