// The tiles of x, the weights and the group scales, and how a thread reads its weights from them.
#pragma once

#include "../gemm_common/tile.cuh"
#include "arguments.h"
#include "formats.cuh"

namespace kernshard::weight_only {

inline constexpr int kSmallestGroup = 64;

template <class Element, class Format, int Rows, int Columns, int Depth>
struct Operands {
  using X = gemm::Operand<Element, Rows, Depth, true>;
  using Weights = gemm::Tile<Columns, Depth * Format::kBits / 16>;
  using Scales = gemm::Tile<Depth / kSmallestGroup, Columns, false>;
  using Stage = gemm::Stage<typename X::Storage, Weights, Scales>;

  gemm::Matrix matrices[3];
  int m, n, k;
  int group_shift;

  explicit Operands(const Arguments& a)
      : matrices{
            {a.x, a.x_stride, a.m, a.k},
            {a.weight, a.weight_stride / 2, a.n, a.k / 16 * Format::kBits},
            {a.scale, a.scale_stride, a.group_size ? cute::ceil_div(a.k, a.group_size) : 0, a.n}},
        m(a.m),
        n(a.n),
        k(a.k),
        group_shift(group_shift_of(a.group_size)) {}

  __device__ bool is_read_once(int tile) const { return tile > 0 && m <= Rows; }

  __device__ int2 origin(int tile, int row, int column, int depth) const {
    if (tile == 0) return {row, depth};
    return tile == 1 ? int2{column, depth / 16 * Format::kBits}
                     : int2{depth >> group_shift, column};
  }

  // A thread's eight weights of one channel, among 32 values of K: pair `lane % 4` of every four.
  struct Packed {
    std::uint32_t words[Format::kBits == 4 ? 1 : 4];
    std::uint32_t scales;

    __device__ __forceinline__ std::uint32_t pair(int index) const {
      const std::uint32_t exact = Format::kBits == 4
                                      ? Format::template unpack<Element>(words[0], index)
                                      : Format::template unpack<Element>(words[index], 0);
      return scale_pair<Element>(exact, scales);
    }
  };

  // For the channel `first + further + lane / 4`, where the first two are multiples of eight.
  __device__ __forceinline__ Packed read(char* stage, unsigned first, int further,
                                         unsigned block) const {
    const unsigned channel = first + threadIdx.x % 32 / 4, thread = threadIdx.x % 4;
    const std::uint16_t* weights = Stage::template tile<1>(stage);
    Packed packed;
    if constexpr (Format::kBits == 4) {
      packed.words[0] = *reinterpret_cast<const std::uint32_t*>(
          weights + Weights::offset(channel, 8 * block + 2 * thread, further));
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        packed.words[i] = (weights + Weights::offset(channel, 16 * block + i / 2 * 8 + thread,
                                                     further))[i % 2 * 4];
      }
    }
    // Channel scales wait for the epilogue. Multiplying by one here halves the instantiations.
    const unsigned group = block / 2 * kSmallestGroup >> group_shift;
    std::uint32_t scale = kOnes<Element>;
    if (matrices[2].rows)
      scale = (Stage::template tile<2>(stage) + Scales::offset(group, channel))[further];
    packed.scales = __byte_perm(scale, 0, 0x1010);
    return packed;
  }
};

}  // namespace kernshard::weight_only
