// CUTLASS's multistage mixed-input main loop, with the conversion of upcast.cuh.
#pragma once

#include <cutlass/gemm/threadblock/default_mma_core_sm80.h>
#include <cutlass/transform/threadblock/predicated_tile_access_iterator.h>

#include "arguments.h"
#include "upcast.cuh"

namespace kernshard::weight_only {

template <class Stock>
struct UpcastingWarpMma : Stock {
  __device__ __forceinline__ void transform(typename Stock::TransformedFragmentA& x_out,
                                            typename Stock::TransformedFragmentB& weight_out,
                                            const typename Stock::FragmentA& x,
                                            const typename Stock::FragmentB& weight) const {
    using Element = typename Stock::ElementA;
    x_out = x;

    // ldmatrix gives lane t of a quad the weights 4t to 4t+3; mma wants 2t, 2t+1, 2t+8 and 2t+9.
    const int lane = threadIdx.x % 4;
    const unsigned spread = lane % 2 ? 0x3322 : 0x1100;
    const auto* packed = reinterpret_cast<const std::uint32_t*>(&weight);
    auto* pairs = reinterpret_cast<std::uint32_t*>(&weight_out);
#pragma unroll
    for (int i = 0; i < Stock::FragmentB::kElements / 2; ++i) {
      const std::uint32_t four = __shfl_sync(~0u, packed[i / 2], lane / 2 + i % 2 * 2, 4);
      pairs[i] = upcast_pair<Element>(__byte_perm(four, 0, spread));
    }
  }
};

// Four warps stand side by side along N, so each weight is converted once in a thread block.
template <class Element, int TileM, int Stages>
struct MainLoop {
  static constexpr int kWarps = 4;
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kTileM = TileM;
  static constexpr int kTileN = 128;
  static constexpr int kTileK = 64;
  static constexpr int kWarpN = kTileN / kWarps;

  using RowMajor = cutlass::layout::RowMajor;
  using ColumnMajor = cutlass::layout::ColumnMajor;
  static constexpr auto kCache = cutlass::arch::CacheOperation::Global;

  using Core = cutlass::gemm::threadblock::DefaultMmaCore<
      cutlass::gemm::GemmShape<kTileM, kTileN, kTileK>,
      cutlass::gemm::GemmShape<kTileM, kWarpN, kTileK>, cutlass::gemm::GemmShape<16, 8, 16>,
      Element, RowMajor, std::int8_t, ColumnMajor, float, RowMajor, cutlass::arch::OpClassTensorOp,
      Stages, cutlass::arch::OpMultiplyAddMixedInputUpcast, false, kCache, kCache>;

  using XIterator = cutlass::transform::threadblock::PredicatedTileAccessIterator<
      cutlass::MatrixShape<kTileM, kTileK>, Element, RowMajor, 1, typename Core::IteratorThreadMapA,
      cutlass::Array<Element, kAlignmentBytes / sizeof(Element)>>;

  using WeightIterator = cutlass::transform::threadblock::PredicatedTileAccessIterator<
      cutlass::MatrixShape<kTileK, kTileN>, std::int8_t, ColumnMajor, 0,
      typename Core::IteratorThreadMapB, cutlass::Array<std::int8_t, kAlignmentBytes>>;

  using Policy =
      cutlass::gemm::threadblock::MmaPolicy<UpcastingWarpMma<typename Core::MmaTensorOp>,
                                            cutlass::MatrixShape<0, 0>, cutlass::MatrixShape<0, 0>, 1>;

  using Mma = cutlass::gemm::threadblock::MmaMultistage<
      typename Core::Shape, XIterator, typename Core::SmemIteratorA, kCache, WeightIterator,
      typename Core::SmemIteratorB, kCache, float, RowMajor, Policy, Stages>;
};

}  // namespace kernshard::weight_only
