// Runs the best of the keys that were built. Light enough for any .cpp file.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "device.h"
#include "parts.h"

namespace kernshard::gemm {

// The parts of a key that the caller fixes. The shape decides the others.
struct Pins {
  std::optional<bool> wgmma;
  std::optional<int> tile;
  std::optional<int> stages;
};

// One tile of one engine, with its times on an H100 in microseconds. Only their ratios matter.
struct Choice {
  bool wgmma;
  int tile;
  int stages;      // the count to try first
  float step;      // for 64 values of K
  float overhead;  // for each tile
};

inline float predicted_time(const Choice& choice, TileShape shape, std::int64_t m, std::int64_t n,
                            int k, int multiprocessors) {
  constexpr float kFoldTime = 3;
  const std::int64_t tiles = std::max<std::int64_t>(
      (m + shape.rows - 1) / shape.rows * ((n + shape.columns - 1) / shape.columns), 1);
  const int parts = shape.divides_k ? parts_for(tiles, multiprocessors, k) : 1;
  const std::int64_t waves = (tiles + multiprocessors - 1) / multiprocessors;
  return waves * (choice.step * k / 64 / parts + choice.overhead) + (parts > 1 ? kFoldTime : 0);
}

// Tries the choices from the fastest on, each with every stage count, until a key takes the call.
// Throws if none does. `key_for(choice, stages)` gives the key to try.
template <std::size_t Count, class Arguments, class KeyFor>
cudaError_t run_best(const std::array<Choice, Count>& choices,
                     TileShape (*shape_of)(bool wgmma, int tile), KeyFor key_for,
                     const Arguments& arguments, cudaStream_t stream, const Pins& pins) {
  constexpr int kFewestStages = 2, kMostStages = 6;
  int multiprocessors = 1;  // without a device no key is found, and `get` says why
  device_attribute(cudaDevAttrMultiProcessorCount, multiprocessors);
  std::array<std::pair<float, std::size_t>, Count> order;
  for (std::size_t i = 0; i < Count; ++i) {
    const TileShape shape = shape_of(choices[i].wgmma, choices[i].tile);
    order[i] = {
        predicted_time(choices[i], shape, arguments.m, arguments.n, arguments.k, multiprocessors),
        i};
  }
  std::sort(order.begin(), order.end());

  using Key = decltype(key_for(choices[0], 0));
  std::optional<Key> wanted, declined;
  for (const auto& [time, index] : order) {
    const Choice& choice = choices[index];
    if (pins.wgmma.value_or(choice.wgmma) != choice.wgmma ||
        pins.tile.value_or(choice.tile) != choice.tile)
      continue;
    // Fewer stages first: they need less shared memory.
    for (int i = 0; i <= (pins.stages ? 0 : kMostStages - kFewestStages); ++i) {
      const int stages = choice.stages - i >= kFewestStages ? choice.stages - i : kFewestStages + i;
      const Key key = key_for(choice, pins.stages.value_or(stages));
      if (!wanted) wanted = key;
      const auto function = find(key);
      if (function == nullptr) continue;
      const cudaError_t status = function(arguments, stream);
      if (status != cudaErrorNotSupported) return status;
      declined = key;
    }
  }

  if (declined) {
    throw std::runtime_error(
        "no kernel that was built takes this call: " + to_string(*declined) +
        (declined->engine == decltype(declined->engine)::wgmma
             ? " needs distinct rows aligned to 16 bytes. Build a key with engine=mma"
             : " needs more shared memory than this GPU has. Build a key with fewer stages"));
  }
  if (!wanted) throw std::invalid_argument("tile: the family has no such tile for this engine");
  try {
    return get(*wanted)(arguments, stream);
  } catch (const std::runtime_error& error) {
    const bool is_pinned = pins.wgmma || pins.tile || pins.stages;
    throw std::runtime_error(
        error.what() +
        std::string(is_pinned ? "" : " No other engine, tile or stage count can run either."));
  }
}

}  // namespace kernshard::gemm
