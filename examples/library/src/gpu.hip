#include <hip/hip_runtime.h>

#include <histogram/histogram.h>

// Each block counts in shared memory, with one thread for each value of a byte.
__global__ void countKernel(const unsigned char *bytes, size_t size, histogram *total) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (size_t at = blockIdx.x * 256 + threadIdx.x; at < size; at += gridDim.x * 256) atomicAdd(&counts[bytes[at]], 1u);
  __syncthreads();
  atomicAdd(&total->counts[threadIdx.x], (unsigned long long)counts[threadIdx.x]);
}

histogram_status histogram_add_on_gpu(histogram *total, const unsigned char *bytes, size_t size) {
  int devices = 0;
  if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0) return HISTOGRAM_NO_GPU;

  histogram *onDevice;
  if (hipMalloc(&onDevice, sizeof(histogram) + size) != hipSuccess) return HISTOGRAM_GPU_FAILED;
  auto *data = reinterpret_cast<unsigned char *>(onDevice + 1);
  bool ok = hipMemcpy(onDevice, total, sizeof(histogram), hipMemcpyHostToDevice) == hipSuccess &&
            hipMemcpy(data, bytes, size, hipMemcpyHostToDevice) == hipSuccess;
  if (ok) countKernel<<<64, 256>>>(data, size, onDevice);
  ok = ok && hipGetLastError() == hipSuccess &&
       hipMemcpy(total, onDevice, sizeof(histogram), hipMemcpyDeviceToHost) == hipSuccess;
  return hipFree(onDevice) == hipSuccess && ok ? HISTOGRAM_OK : HISTOGRAM_GPU_FAILED;
}
