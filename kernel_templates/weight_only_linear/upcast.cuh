// Exact conversion of int8 weights to the activation type, in registers.
//
// CUTLASS picks its int8 to bf16 conversion by __CUDA_ARCH__, and its choice for 800 is slow on
// later GPUs. These use one sequence everywhere, which lets tier 80 serve all targets.
#pragma once

#include <cutlass/numeric_types.h>

#include <cstdint>

namespace kernshard::weight_only {

// Converts two int8 values, held in bytes 0 and 2 of `pair`, to two packed Elements.
template <class Element>
__device__ std::uint32_t upcast_pair(std::uint32_t pair);

// 0x6400 is 1024, where one step of the mantissa is 1: (1024 + 128 + v) - 1152 = v.
template <>
__device__ __forceinline__ std::uint32_t upcast_pair<cutlass::half_t>(std::uint32_t pair) {
  std::uint32_t result;
  asm("sub.f16x2 %0, %1, %2;"
      : "=r"(result)
      : "r"((pair & 0x00ff00ffu) ^ 0x64806480u), "r"(0x64806480u));
  return result;
}

// bf16 has seven bits of mantissa, so the sign goes apart: (128 + low bits) - (128 or 256) = v.
template <>
__device__ __forceinline__ std::uint32_t upcast_pair<cutlass::bfloat16_t>(std::uint32_t pair) {
  constexpr std::uint32_t kMinusOnes = 0xbf80bf80u;
  std::uint32_t result;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;"
      : "=r"(result)
      : "r"((pair & 0x00800080u) | 0x43004300u), "r"(kMinusOnes),
        "r"((pair & 0x007f007fu) | 0x43004300u));
  return result;
}

}  // namespace kernshard::weight_only
