#include <cuda_runtime.h>
#include <node_api.h>

__global__ void softplusKernel(float *values, size_t count) {
  size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) values[index] = log1pf(expf(values[index]));
}

static cudaError_t softplusOnGpu(float *values, size_t count) {
  const size_t bytes = count * sizeof(float);
  float *onDevice = nullptr;
  cudaError_t status = cudaMalloc(&onDevice, bytes);
  if (status == cudaSuccess) status = cudaMemcpy(onDevice, values, bytes, cudaMemcpyHostToDevice);
  if (status == cudaSuccess) {
    softplusKernel<<<(count + 255) / 256, 256>>>(onDevice, count);
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaMemcpy(values, onDevice, bytes, cudaMemcpyDeviceToHost);
  cudaFree(onDevice);
  return status;
}

// softplus(values: Float32Array): transforms the array in place.
static napi_value softplus(napi_env env, napi_callback_info info) {
  size_t argc = 1, count = 0;
  napi_value array;
  napi_typedarray_type type;
  void *data;
  napi_get_cb_info(env, info, &argc, &array, nullptr, nullptr);
  if (napi_get_typedarray_info(env, array, &type, &count, &data, nullptr, nullptr) != napi_ok || type != napi_float32_array) {
    napi_throw_type_error(env, nullptr, "expected a Float32Array");
  } else if (cudaError_t status = count ? softplusOnGpu(static_cast<float *>(data), count) : cudaSuccess) {
    napi_throw_error(env, cudaGetErrorName(status), cudaGetErrorString(status));
  }
  return nullptr;
}

static napi_value deviceCount(napi_env env, napi_callback_info) {
  int count = 0;
  napi_value result;
  napi_create_int32(env, cudaGetDeviceCount(&count) == cudaSuccess ? count : 0, &result);
  return result;
}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {"softplus", nullptr, softplus, nullptr, nullptr, nullptr, napi_enumerable, nullptr},
      {"deviceCount", nullptr, deviceCount, nullptr, nullptr, nullptr, napi_enumerable, nullptr},
  };
  napi_define_properties(env, exports, 2, functions);
  return exports;
}
