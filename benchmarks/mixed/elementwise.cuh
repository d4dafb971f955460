// Hundreds of kernels that each cost next to nothing.
#pragma once

namespace bench {

struct Add {
  template <class T> __device__ static T apply(T a, T b) { return a + b; }
};
struct Subtract {
  template <class T> __device__ static T apply(T a, T b) { return a - b; }
};
struct Multiply {
  template <class T> __device__ static T apply(T a, T b) { return a * b; }
};
struct Larger {
  template <class T> __device__ static T apply(T a, T b) { return a > b ? a : b; }
};

template <class Left, class Right, class Out, class Op, int Width>
__global__ void elementwise(const Left* left, const Right* right, Out* out, int size) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * Width;
#pragma unroll
  for (int i = first; i < first + Width; ++i) {
    if (i < size) out[i] = Op::template apply<Out>(left[i], right[i]);
  }
}

template <class Left, class Right, class Op, int Width>
void launch(const void* left, const void* right, void* out, int size, cudaStream_t stream) {
  using Out = decltype(Left() + Right());
  elementwise<Left, Right, Out, Op, Width><<<size / (256 * Width) + 1, 256, 0, stream>>>(
      static_cast<const Left*>(left), static_cast<const Right*>(right), static_cast<Out*>(out), size);
}

}  // namespace bench
