// Scale, bias and activation, applied in fp32 on the way from the accumulators to y.
#pragma once

#include <cutlass/array.h>
#include <cutlass/numeric_conversion.h>

#include "arguments.h"

namespace kernshard::weight_only {

struct NoBias {
  static constexpr bool kBias = false;
  __device__ static float activate(float v) { return v; }
};

struct Bias : NoBias {
  static constexpr bool kBias = true;
};

struct BiasRelu : Bias {
  __device__ static float activate(float v) { return v < 0.0f ? 0.0f : v; }  // keeps NaN
};

// The tanh form, written with 0.5 * (1 + tanh(u)) = 1 / (1 + exp(-2u)).
struct BiasGelu : Bias {
  __device__ static float activate(float v) {
    const float u = 0.7978845608f * v * (1.0f + 0.044715f * v * v);
    return __fdividef(v, 1.0f + __expf(-2.0f * u));
  }
};

// A thread block's sums, passed through shared memory so that y is written 16 bytes a thread.
template <class Loop>
struct OutputTile {
  static constexpr int kVector = 8;
  alignas(16) float sums[Loop::kTileM][Loop::kTileN + 8];  // padded against bank conflicts

  __device__ __forceinline__ void fill(const typename Loop::Mma::FragmentC& accumulators) {
    constexpr int kBlocksM = Loop::kTileM / 16;
    const int lane = threadIdx.x % 32;
    float* corner = &sums[lane / 4][threadIdx.x / 32 * Loop::kWarpN + lane % 4 * 2];
    // Each mma holds a 16 by 8 block as two pairs a thread; the blocks are in column-major order.
#pragma unroll
    for (int pair = 0; pair < Loop::Mma::FragmentC::kElements / 2; ++pair) {
      const int row = pair / 2 % kBlocksM * 16 + pair % 2 * 8;
      const int column = pair / 2 / kBlocksM * 8;
      *reinterpret_cast<float2*>(corner + row * (Loop::kTileN + 8) + column) = {
          accumulators[2 * pair], accumulators[2 * pair + 1]};
    }
  }

  template <class Element, class Epilogue>
  __device__ __forceinline__ void store(const Arguments& args, int first_row,
                                        int first_column) const {
    constexpr int kThreadsPerRow = Loop::kTileN / kVector;
    const int offset = threadIdx.x % kThreadsPerRow * kVector;
    const int column = first_column + offset;
    const int width = args.n - column;
    const int height = min(Loop::kTileM, args.m - first_row);
    if (width <= 0) return;

    float scale[kVector], bias[kVector];
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      const int at = column + min(i, width - 1);
      scale[i] = static_cast<const Element*>(args.scale)[at];
      bias[i] = Epilogue::kBias && args.bias ? static_cast<const Element*>(args.bias)[at] : 0.0f;
    }

#pragma unroll 1
    for (int row = threadIdx.x / kThreadsPerRow; row < height;
         row += Loop::kThreads / kThreadsPerRow) {
      cutlass::Array<float, kVector> values =
          *reinterpret_cast<const cutlass::AlignedArray<float, kVector, 16>*>(&sums[row][offset]);
#pragma unroll
      for (int i = 0; i < kVector; ++i) {
        values[i] = Epilogue::activate(fmaf(values[i], scale[i], bias[i]));
      }
      const auto rounded = cutlass::NumericArrayConverter<Element, float, kVector>()(values);

      Element* y = static_cast<Element*>(args.y) + (first_row + row) * args.y_stride + column;
      if (width >= kVector && reinterpret_cast<std::uintptr_t>(y) % sizeof(uint4) == 0) {
        *reinterpret_cast<uint4*>(y) = reinterpret_cast<const uint4&>(rounded);
      } else {
#pragma unroll
        for (int i = 0; i < kVector; ++i) {
          if (i < width) y[i] = rounded[i];
        }
      }
    }
  }
};

}  // namespace kernshard::weight_only
