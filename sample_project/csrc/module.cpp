// The Python module: checks the tensors, picks a key and calls it.
#include <kernels/weight_only_linear.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <optional>

#include "tensor.h"

namespace sample {
namespace {

namespace family = kernels::weight_only_linear;
namespace op = kernshard::weight_only;

constexpr nb::dlpack::dtype kFloat16{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
constexpr nb::dlpack::dtype kBfloat16{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};

family::Epilogue epilogue_for(const std::optional<std::string>& activation, bool has_bias) {
  if (!activation) return has_bias ? family::Epilogue::bias : family::Epilogue::none;
  if (*activation == "relu") return family::Epilogue::bias_relu;
  if (*activation == "gelu") return family::Epilogue::bias_gelu;
  refuse("activation", "it must be None, 'relu' or 'gelu'");
}

// Short tiles waste no work on a few rows. Tall ones pay only once they fill the GPU.
int tile_for(std::int64_t m, std::int64_t n) {
  if (m <= 32) return 16;
  return m <= 64 || m * n < 128 * 128 * 192 ? 64 : 128;
}

void weight_only_linear(const Tensor& x_tensor, const Tensor& weight_tensor,
                        const Tensor& scale_tensor, const std::optional<Tensor>& bias_tensor,
                        const Tensor& out_tensor, const std::optional<std::string>& activation,
                        std::optional<int> tile, std::optional<int> stages, std::uintptr_t stream) {
  const int device = x_tensor.device_id();
  const bool is_bf16 = x_tensor.dtype() == kBfloat16;
  const auto dtype = is_bf16 ? kBfloat16 : kFloat16;
  const Matrix x = as_matrix("x", x_tensor, dtype, "float16 or bfloat16", device, op::kAlignmentBytes);
  if (x.columns % op::kDepthMultiple != 0) {
    refuse("x", "its last dimension must be a multiple of " + std::to_string(op::kDepthMultiple));
  }
  if (weight_tensor.ndim() != 2 || weight_tensor.shape_ptr()[1] != x.columns) {
    refuse("weight", "its shape must be (N, " + std::to_string(x.columns) + ")");
  }
  const Matrix weight =
      as_matrix("weight", weight_tensor, nb::dtype<std::int8_t>(), "int8", device, op::kAlignmentBytes);
  if (std::max({x.rows, x.columns, weight.rows}) > op::kMaxExtent) {
    refuse(weight.rows > op::kMaxExtent ? "weight" : "x", "it has more than 2**30 rows or columns");
  }

  const auto like_x = [&](const char* name, const Tensor& tensor) {
    return as_matrix(name, tensor, dtype, "that of x", device, 2);
  };
  const auto per_channel = [&](const char* name, const Tensor& tensor) {
    if (tensor.ndim() != 1 || tensor.shape_ptr()[0] != weight.rows) {
      refuse(name, "its shape must be (" + std::to_string(weight.rows) + ",)");
    }
    return like_x(name, tensor);
  };
  const Matrix scale = per_channel("scale", scale_tensor);
  const Matrix bias = bias_tensor ? per_channel("bias", *bias_tensor) : Matrix{};

  const Matrix out = like_x("out", out_tensor);
  const std::int64_t* shape = x_tensor.shape_ptr();
  if (out_tensor.ndim() != x_tensor.ndim() || out.columns != weight.rows ||
      !std::equal(shape, shape + x_tensor.ndim() - 1, out_tensor.shape_ptr())) {
    refuse("out", "its shape must be that of x, with " + std::to_string(weight.rows) + " last");
  }
  if (!out.empty() && out.rows > 1 && out.stride < out.columns) refuse("out", "its rows overlap");
  for (const Matrix& input : {x, weight, scale, bias}) {
    if (out.overlaps(input)) refuse("out", "it overlaps an input");
  }

  const int rows = tile.value_or(tile_for(x.rows, weight.rows));
  const family::Key key{is_bf16 ? family::Dtype::bf16 : family::Dtype::f16, rows,
                        stages.value_or(rows == 16 ? 4 : 3),
                        epilogue_for(activation, bias_tensor.has_value())};
  const op::Arguments arguments{x.data,
                                reinterpret_cast<const std::int8_t*>(weight.data),
                                scale.data,
                                bias.data,
                                const_cast<char*>(out.data),
                                static_cast<int>(x.rows),
                                static_cast<int>(weight.rows),
                                static_cast<int>(x.columns),
                                x.stride,
                                weight.stride,
                                out.stride};
  const OnDevice guard(device);
  check(family::get(key)(arguments, reinterpret_cast<cudaStream_t>(stream)));
}

void synchronize(int device, std::uintptr_t stream) {
  const OnDevice guard(device);
  check(cudaStreamSynchronize(reinterpret_cast<cudaStream_t>(stream)));
}

nb::list as_dicts(const std::vector<family::Key>& keys) {
  nb::list result;
  for (const family::Key& key : keys) {
    nb::dict entry;
    entry["dtype"] = family::label(key.dtype);
    entry["tile"] = key.tile;
    entry["stages"] = key.stages;
    entry["epilogue"] = family::label(key.epilogue);
    result.append(entry);
  }
  return result;
}

}  // namespace
}  // namespace sample

NB_MODULE(_ext, module) {
  using namespace nanobind::literals;
  module.def("weight_only_linear", sample::weight_only_linear, "x"_a.noconvert(),
             "weight"_a.noconvert(), "scale"_a.noconvert(), "bias"_a.noconvert().none(),
             "out"_a.noconvert(), "activation"_a.none(), "tile"_a.none(), "stages"_a.none(),
             "stream"_a);
  module.def("synchronize", sample::synchronize, nanobind::call_guard<nanobind::gil_scoped_release>());
  module.def("built", [] { return sample::as_dicts(sample::family::built()); });
  module.def("available", [] { return sample::as_dicts(sample::family::available()); });
}
