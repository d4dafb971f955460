// What the GEMM operators share: their dtypes, their activations and the naming of a key.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <optional>

#include "matrix.h"

namespace sample {

using Text = std::optional<std::string>;

template <class FamilyDtype>
FamilyDtype half_dtype(const Tensor& tensor) {
  if (tensor.dtype != kFloat16 && tensor.dtype != kBfloat16) {
    refuse_type(tensor.name, "the dtype must be float16 or bfloat16");
  }
  return tensor.dtype == kFloat16 ? FamilyDtype::f16 : FamilyDtype::bf16;
}

template <class Epilogue>
Epilogue by_activation(const Text& activation, Epilogue none, Epilogue relu, Epilogue gelu) {
  if (!activation) return none;
  if (*activation == "relu") return relu;
  if (*activation == "gelu") return gelu;
  refuse("activation", "it must be None, 'relu' or 'gelu'");
}

// The parts of a key that a caller may fix. The shape decides the others.
template <class Pins>
Pins pins_from(const Text& engine, std::optional<int> tile, std::optional<int> stages) {
  if (engine && *engine != "mma" && *engine != "wgmma")
    refuse("engine", "it must be None, 'mma' or 'wgmma'");
  return {engine ? std::optional(*engine == "wgmma") : std::nullopt, tile, stages};
}

inline int extent(const Tensor& tensor, std::int64_t value, int limit) {
  if (value > limit)
    refuse(tensor.name, "it has more than " + std::to_string(limit) + " rows or columns");
  return static_cast<int>(value);
}

inline Shape with_last(Shape shape, std::int64_t last) {
  shape.back() = last;
  return shape;
}

}  // namespace sample
