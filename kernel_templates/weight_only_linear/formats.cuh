// How weights are stored, and their exact conversion to the activation type, in registers.
//
// CUTLASS picks its conversions by __CUDA_ARCH__, and its choice for 800 is slow on later GPUs.
// These use one sequence everywhere, which lets tier 80 serve all targets.
#pragma once

#include "../gemm_common/numbers.cuh"

namespace kernshard::weight_only {

using gemm::kIsHalf;

template <class Element>
inline constexpr std::uint32_t kOnes = kIsHalf<Element> ? 0x3c003c00u : 0x3f803f80u;
inline constexpr std::uint32_t kSigns = 0x80008000u;

// Takes an index along K to its group of scales. Any shift serves scales by channel.
__host__ __device__ constexpr int group_shift_of(int group_size) {
  return group_size == 128 ? 7 : 6;
}

// a * b + c for two packed Elements.
template <class Element>
__device__ __forceinline__ std::uint32_t fma_pair(std::uint32_t a, std::uint32_t b,
                                                  std::uint32_t c) {
  std::uint32_t result;
  if constexpr (kIsHalf<Element>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  }
  return result;
}

template <class Element>
__device__ __forceinline__ std::uint32_t subtract_pair(std::uint32_t a, std::uint32_t b) {
  return fma_pair<Element>(b, kOnes<Element> | kSigns, a);
}

template <class Element>
__device__ __forceinline__ std::uint32_t scale_pair(std::uint32_t pair, std::uint32_t scales) {
  return fma_pair<Element>(pair, scales, kSigns);
}

// (bits & mask) ^ flips. The compiler makes two instructions of it when both are constants.
__device__ __forceinline__ std::uint32_t mask_and_flip(std::uint32_t bits, std::uint32_t mask,
                                                       std::uint32_t flips) {
  std::uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(result) : "r"(bits), "r"(mask), "r"(flips));
  return result;
}

// Each conversion puts the integer in the mantissa of 1024 (fp16) or 128 (bf16), whose step is 1.
// A word holds kPairs pairs of weights that are neighbours in K.
struct Int8 {
  static constexpr int kBits = 8, kPairs = 2;

  // Which word of a row, and which pair of that word, holds the weights 2 * pair and 2 * pair + 1.
  __host__ __device__ static constexpr int word_of(int pair) { return pair / 2; }
  __host__ __device__ static constexpr int place_of(int pair) { return pair % 2; }
  __host__ __device__ static constexpr int shift_of(int place, int second) {
    return 16 * place + 8 * second;
  }

  template <class Element>
  __device__ __forceinline__ static std::uint32_t unpack(std::uint32_t word, int place) {
    const std::uint32_t pair = __byte_perm(word, 0, place ? 0x4342 : 0x4140);
    if constexpr (kIsHalf<Element>) {
      return subtract_pair<Element>(pair ^ 0x64806480u, 0x64806480u);
    } else {
      // bf16 has seven bits of mantissa, so the sign goes apart: (128 + low bits) - (128 or 256).
      return subtract_pair<Element>(mask_and_flip(pair, 0x007f007fu, 0x43004300u),
                                    mask_and_flip(pair, 0x00800080u, 0x43004300u));
    }
  }
};

// Four words hold 32 weights, in the order in which four threads hand them to the tensor cores.
struct Int4 {
  static constexpr int kBits = 4, kPairs = 4;

  __host__ __device__ static constexpr int word_of(int pair) { return pair / 16 * 4 + pair % 4; }
  __host__ __device__ static constexpr int place_of(int pair) { return pair / 4 % 4; }
  __host__ __device__ static constexpr int shift_of(int place, int second) {
    return 4 * place + 16 * second;
  }

  template <class Element>
  __device__ __forceinline__ static std::uint32_t unpack(std::uint32_t word, int place) {
    constexpr std::uint32_t kBase = kIsHalf<Element> ? 0x64086408u : 0x43084308u;
    return subtract_pair<Element>(mask_and_flip(word >> 4 * place, 0x000f000fu, kBase), kBase);
  }
};

}  // namespace kernshard::weight_only
