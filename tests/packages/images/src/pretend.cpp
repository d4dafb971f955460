// A CUDA runtime with three devices: 0 runs every image, 1 runs none, and 2 fails once.
#include <cuda_runtime_api.h>

#include <cstdio>

static int current = 0;
static bool failed_once = false;

extern "C" {

cudaError_t __wrap_cudaGetDeviceCount(int* count) { return *count = 3, cudaSuccess; }
cudaError_t __wrap_cudaGetDevice(int* device) { return *device = current, cudaSuccess; }
cudaError_t __wrap_cudaSetDevice(int device) { return current = device, cudaSuccess; }

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  std::fprintf(stderr, "probe %d\n", current);
  if (current == 2 && !failed_once) return failed_once = true, cudaErrorMemoryAllocation;
  return current == 1 ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}
}
