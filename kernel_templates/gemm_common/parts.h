// How a product is divided among blocks.
#pragma once

#include <algorithm>
#include <cstdint>

namespace kernshard::gemm {

// The piece of the result that a block takes at a time.
struct TileShape {
  int rows;
  int columns;
  bool divides_k;  // whether several blocks may share it
};

// How many blocks of the wgmma engine divide K, when there are too few tiles to fill the GPU.
inline int parts_for(std::int64_t tiles, int multiprocessors, int k) {
  constexpr int kMostParts = 4, kLeastDepth = 1024;
  // A cluster stays within one group of multiprocessors, so larger ones cannot use them all.
  const std::int64_t fitting =
      std::max(std::min<std::int64_t>(multiprocessors / tiles, 2), multiprocessors * 7 / 8 / tiles);
  return std::clamp(std::min<int>(fitting, k / kLeastDepth), 1, kMostParts);
}

}  // namespace kernshard::gemm
