// Asks about the current device. Light enough for any .cpp file.
#pragma once

#include <cuda_runtime_api.h>

namespace kernshard::gemm {

inline cudaError_t device_attribute(cudaDeviceAttr attribute, int& value) {
  int device;
  const cudaError_t status = cudaGetDevice(&device);
  return status == cudaSuccess ? cudaDeviceGetAttribute(&value, attribute, device) : status;
}

}  // namespace kernshard::gemm
