// The entry of weight_only_linear: checks the arguments, and puts a key's kernel together.
#pragma once

#include "../gemm_common/mma_engine.cuh"
#include "../gemm_common/wgmma_engine.cuh"
#include "epilogue.cuh"
#include "gemv.cuh"
#include "products.cuh"
#include "tiles.h"

namespace kernshard::weight_only {

template <int Tile, int Depth, int Across, int Parts>
using Warps = gemm::WarpGrid<Tile, shape_of(false, Tile).columns, Depth, 1, Across, Parts>;

// Short tiles are deep, with warps along K.
template <int Tile>
using GridFor = cute::tuple_element_t<cute::log_2(unsigned{Tile / 16}),
                                      cute::tuple<Warps<16, 256, 1, 4>, Warps<32, 128, 2, 2>,
                                                  Warps<64, 128, 2, 2>, Warps<128, 64, 4, 1>>>;

template <int Tile>
inline constexpr int kWgmmaDepth = Tile <= 32    ? 256
                                   : Tile <= 128 ? 128
                                                 : 64;

// Returns cudaErrorInvalidValue for arguments that arguments.h rules out, and cudaErrorNotSupported
// for those that only another key can take. Either way it launches nothing.
template <class Element, int Tile, int Stages, class Activation, class Format, bool Wgmma>
cudaError_t linear(const Arguments& a, cudaStream_t stream) {
  if (!gemm::are_extents(a.m, a.n, a.k) || !is_group_size(a.group_size))
    return cudaErrorInvalidValue;
  if (a.m == 0 || a.n == 0) return cudaSuccess;
  if (a.k % (kDepthMultiple * 8 / Format::kBits) != 0 || !gemm::is_aligned(a.x, a.x_stride) ||
      !gemm::is_aligned(a.weight) || a.weight_stride % kAlignmentBytes != 0) {
    return cudaErrorInvalidValue;
  }

  const Epilogue<Element, Activation> epilogue(a);
  if constexpr (Wgmma) {
    using Product =
        WgmmaProduct<Element, Format, Tile, shape_of(true, Tile).columns, kWgmmaDepth<Tile>>;
    return gemm::run_wgmma<Stages>(Product(a), epilogue, stream);
  } else if constexpr (Tile == kGemvRows) {
    return run_gemv<Element, Format, Stages>(a, epilogue, stream);
  } else {
    return gemm::run_mma<Stages>(MmaProduct<Element, Format, GridFor<Tile>>(a), epilogue, stream);
  }
}

}  // namespace kernshard::weight_only
