#pragma once

#include "result.h"

namespace demo {

template <class T>
__global__ void write_arch(T* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}

inline int& calls() {
  static int count = 0;
  return count;
}

template <class T>
__attribute__((noinline)) Result shared_launcher(bool launch, cudaStream_t stream) {
  const int archs[] = {__CUDA_ARCH_LIST__};
  Result result{archs[0], 0, ++calls()};
  if (launch) {
    T* value;
    cudaMalloc(&value, sizeof(T));
    write_arch<<<1, 1, 0, stream>>>(value);
    cudaMemcpy(&result.device_arch, value, sizeof(T), cudaMemcpyDeviceToHost);
    cudaFree(value);
  }
  return result;
}

struct Direct {
  static Result run(bool launch, cudaStream_t stream) { return shared_launcher<int>(launch, stream); }
};

struct Virtual {
  virtual ~Virtual() = default;
  virtual Result call(bool launch, cudaStream_t stream) { return shared_launcher<int>(launch, stream); }
  static Result run(bool launch, cudaStream_t stream) {
    Virtual object;
    Virtual* volatile hidden = &object;
    return hidden->call(launch, stream);
  }
};

struct Pointer {
  static Result run(bool launch, cudaStream_t stream) {
    static auto* volatile launcher = &shared_launcher<int>;
    return launcher(launch, stream);
  }
};

template <int WrittenFor, class Route>
Result report(bool launch, cudaStream_t stream) {
  return Route::run(launch, stream);
}

}  // namespace demo
