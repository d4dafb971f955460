// The entry of fused_linear: checks the arguments, and puts a key's kernel together.
#pragma once

#include "../gemm_common/mma_engine.cuh"
#include "../gemm_common/wgmma_engine.cuh"
#include "column_sums.cuh"
#include "epilogues.cuh"
#include "products.cuh"
#include "tiles.h"

namespace kernshard::fused {

// Returns cudaErrorInvalidValue for arguments that arguments.h rules out, and cudaErrorNotSupported
// for those that only another key can take. Either way it launches nothing.
template <bool Wgmma, class Element, int Tile, int Stages, bool TransposeA, bool TransposeB,
          template <class, class> class Direction, class Activation>
cudaError_t linear(const Arguments& a, cudaStream_t stream) {
  using Epilogue = Direction<Element, Activation>;
  const bool lacks_reserve = Epilogue::kFetchesByRow && !a.reserve && a.m > 0 && a.n > 0;
  if (!gemm::are_extents(a.m, a.n, a.k) || lacks_reserve) return cudaErrorInvalidValue;

  constexpr gemm::TileShape kShape = shape_of(Wgmma, Tile);
  cudaError_t status;
  if constexpr (Wgmma) {
    using Product = WgmmaProduct<Element, TransposeA, TransposeB, kShape.rows, kShape.columns,
                                 !kShape.divides_k>;
    status = gemm::run_wgmma<Stages>(Product(a), Epilogue(a), stream);
  } else {
    using Product = MmaProduct<Element, TransposeA, TransposeB,
                               gemm::WarpGrid<kShape.rows, kShape.columns, 64, 2, 2>>;
    status = gemm::run_mma<Stages>(Product(a), Epilogue(a), stream);
  }
  if constexpr (std::is_same_v<Activation, Identity>) {
    if (status == cudaSuccess && a.column_sums.sums)
      return run_column_sums<Element>(a.column_sums, stream);
  }
  return status;
}

}  // namespace kernshard::fused
