// CUTLASS's sm80 mixed-input GEMM through its device API, with nothing replaced.
#pragma once

#include <cutlass/epilogue/thread/activation.h>
#include <cutlass/epilogue/thread/linear_combination_generic.h>
#include <cutlass/gemm/device/gemm_universal.h>

namespace bench {

template <class Element, int Tile, int Stages, template <class> class Activation>
int gemm(const void* x, const void* weight, void* y, int m, int n, int k, cudaStream_t stream) {
  using cutlass::gemm::GemmShape;
  using cutlass::layout::RowMajor;
  using Gemm = cutlass::gemm::device::GemmUniversal<
      Element, RowMajor, std::int8_t, cutlass::layout::ColumnMajor, Element, RowMajor, float,
      cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, GemmShape<Tile, 128, 64>,
      GemmShape<Tile, 32, 64>, GemmShape<16, 8, 16>,
      cutlass::epilogue::thread::LinearCombinationGeneric<Activation, Element, 8, float, float>,
      cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, Stages, 8, 16,
      cutlass::arch::OpMultiplyAddMixedInputUpcast>;
  const typename Gemm::Arguments arguments(cutlass::gemm::GemmUniversalMode::kGemm, {m, n, k}, 1,
                                           {1.0f, 0.0f}, x, weight, y, y, 0, 0, 0, 0, k, k, n, n);
  return static_cast<int>(Gemm()(arguments, nullptr, stream));
}

}  // namespace bench
