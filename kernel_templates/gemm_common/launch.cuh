// Launches a kernel that needs more shared memory than the default.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <limits>

#include "device.h"

namespace kernshard::gemm {

// Gives cudaErrorNotSupported where the device has too little, so that the caller can try another.
inline cudaError_t launch(const void* kernel, std::int64_t blocks, int threads, int shared_bytes,
                          void** arguments, cudaStream_t stream, unsigned cluster = 1) {
  if (blocks == 0) return cudaSuccess;
  if (blocks > std::numeric_limits<int>::max()) return cudaErrorInvalidValue;
  if (shared_bytes > 48 * 1024) {
    int limit;
    cudaError_t status = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, limit);
    if (status != cudaSuccess) return status;
    if (shared_bytes > limit) return cudaErrorNotSupported;
    status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    if (status != cudaSuccess) return status;
  }
  cudaLaunchAttribute clusters{};
  clusters.id = cudaLaunchAttributeClusterDimension;
  clusters.val.clusterDim = {cluster, 1, 1};
  const cudaLaunchConfig_t config{
      dim3(blocks), dim3(threads), static_cast<std::size_t>(shared_bytes),
      stream,       &clusters,     cluster > 1};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace kernshard::gemm
