// The shape of each tile, for the kernels and for the choice among them.
#pragma once

#include "../gemm_common/parts.h"

namespace kernshard::fused {

// On the smaller tiles the wgmma engine's warpgroups take turns, and so cannot divide K.
constexpr gemm::TileShape shape_of(bool wgmma, int tile) {
  return {std::min(tile, 128), tile, wgmma && tile == 256};
}

}  // namespace kernshard::fused
