// The shape of each tile, for the kernels and for the choice among them.
#pragma once

#include "../gemm_common/parts.h"

namespace kernshard::weight_only {

inline constexpr int kGemvRows = 8, kGemvChannels = 16;

// Short tiles of the mma engine are narrow, so that few rows still fill the GPU.
constexpr gemm::TileShape shape_of(bool wgmma, int tile) {
  if (wgmma) return {tile, 128, true};
  if (tile == kGemvRows) return {tile, kGemvChannels, false};
  return {tile, tile == 16 ? 32 : tile <= 64 ? 64 : 128, false};
}

}  // namespace kernshard::weight_only
