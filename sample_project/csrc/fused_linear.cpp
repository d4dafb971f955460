#include <kernels/fused_linear.h>
#include <nanobind/stl/array.h>

#include "call.h"
#include "families.h"
#include "gemm.h"

namespace sample {
namespace {

namespace fused = kernels::fused_linear;
using kernshard::gemm::kMaxExtent;

// A matrix as it lies in memory, which for a transposed view is the other way round.
struct Operand {
  Matrix stored;
  bool transposed;
  int rows;
  int columns;
};

Tensor transpose(Tensor tensor) {
  std::swap(tensor.shape[0], tensor.shape[1]);
  std::swap(tensor.strides[0], tensor.strides[1]);
  return tensor;
}

Operand as_operand(const Tensor& tensor, Dtype dtype) {
  const bool transposed = tensor.ndim() == 2 && tensor.shape[1] > 1 && tensor.strides[1] != 1;
  const Matrix stored = as_matrix(transposed ? transpose(tensor) : tensor, dtype, 2);
  const int rows = extent(tensor, stored.rows, kMaxExtent),
            columns = extent(tensor, stored.columns, kMaxExtent);
  return {stored, transposed, transposed ? columns : rows, transposed ? rows : columns};
}

Operand as_weight(const Tensor& weight, Dtype dtype, std::int64_t k) {
  if (weight.ndim() != 2 || weight.shape[0] != k)
    refuse("weight", "its shape must be (" + std::to_string(k) + ", N)");
  return as_operand(weight, dtype);
}

// The dtype and shape of the reserve for a result like `like`.
std::pair<Dtype, Shape> reserve_for(const Tensor& like, const Text& activation) {
  if (!activation) refuse("reserve", "only an activation has one");
  if (*activation == "gelu") return {like.dtype, like.shape};
  return {kUint8, with_last(like.shape, (like.shape.back() + 7) / 8)};
}

nb::object fused_linear(nb::handle x_object, nb::handle weight_object, nb::handle bias_object,
                        const Text& activation, bool wants_reserve, nb::handle out_object,
                        const Text& engine, std::optional<int> tile, std::optional<int> stages) {
  Call call("x", x_object);
  const Tensor x_tensor = call.input("x", x_object);
  const Tensor weight_tensor = call.input("weight", weight_object);
  const std::optional<Tensor> bias_tensor = call.optional_input("bias", bias_object);

  const auto key_dtype = half_dtype<fused::Dtype>(x_tensor);
  const Dtype dtype = x_tensor.dtype;
  using fused::Epilogue;
  const Epilogue epilogue =
      by_activation(activation, Epilogue::none, Epilogue::relu, Epilogue::gelu);
  const Operand x = as_operand(x_tensor, dtype),
                weight = as_weight(weight_tensor, dtype, x.columns);
  if (bias_tensor) require_shape(*bias_tensor, {weight.columns});
  const Matrix bias = bias_tensor ? as_matrix(*bias_tensor, dtype, 2) : Matrix{};

  const Tensor out_tensor =
      call.output("out", out_object, dtype, with_last(x_tensor.shape, weight.columns));
  const Matrix out = as_matrix(out_tensor, dtype, 2);
  require_apart(out_tensor, x_tensor, weight_tensor, bias_tensor);
  nb::object result = out_tensor.object;
  Matrix reserve{};
  if (wants_reserve) {
    const auto [reserve_dtype, shape] = reserve_for(out_tensor, activation);
    const Tensor tensor = call.output("reserve", nb::none(), reserve_dtype, shape);
    reserve = as_matrix(tensor, reserve_dtype, 1);
    result = nb::make_tuple(result, tensor.object);
  }

  const kernshard::fused::Arguments arguments{
      x.stored.data,   weight.stored.data,   out.data,   x.rows,    weight.columns, x.columns,
      x.stored.stride, weight.stored.stride, out.stride, bias.data, reserve.data,   reserve.stride};
  call.finish(fused::run(key_dtype, x.transposed, weight.transposed, epilogue, arguments,
                         call.stream(), pins_from<kernshard::gemm::Pins>(engine, tile, stages)));
  return result;
}

nb::tuple fused_linear_grad(nb::handle dy_object, nb::handle x_object, nb::handle weight_object,
                            const Text& activation, nb::handle reserve_object,
                            std::array<bool, 3> needs, const Text& engine, std::optional<int> tile,
                            std::optional<int> stages) {
  Call call("dy", dy_object);
  const Tensor dy_tensor = call.input("dy", dy_object);
  const Tensor x_tensor = call.input("x", x_object);
  const Tensor weight_tensor = call.input("weight", weight_object);
  const std::optional<Tensor> reserve_tensor = call.optional_input("reserve", reserve_object);

  const auto key_dtype = half_dtype<fused::Dtype>(dy_tensor);
  const Dtype dtype = dy_tensor.dtype;
  using fused::Epilogue;
  const Epilogue before =
      by_activation(activation, Epilogue::none, Epilogue::relu_grad, Epilogue::gelu_grad);
  const Operand x = as_operand(x_tensor, dtype),
                weight = as_weight(weight_tensor, dtype, x.columns);
  require_shape(dy_tensor, with_last(x_tensor.shape, weight.columns));
  const Matrix dy = as_matrix(dy_tensor, dtype, 2);
  Matrix reserve{};
  if (reserve_tensor) {
    const auto [reserve_dtype, shape] = reserve_for(x_tensor, activation);
    require_shape(*reserve_tensor, shape);
    reserve = as_matrix(*reserve_tensor, reserve_dtype, reserve_dtype.bits / 8);
  } else if (activation) {
    refuse("reserve", "the derivative of an activation needs it");
  }

  nb::object results[] = {nb::none(), nb::none(), nb::none()};
  Operand dx{}, dw{}, dbias{};
  const auto keep = [&](int index, const Tensor& tensor) {
    results[index] = tensor.object;
    return as_operand(tensor, dtype);
  };
  if (needs[0]) dx = keep(0, call.output("dx", nb::none(), dtype, x_tensor.shape));
  if (needs[1]) dw = keep(1, call.output_like("dweight", nb::none(), dtype, weight_tensor));
  if (needs[2]) dbias = keep(2, call.output("dbias", nb::none(), dtype, {weight.columns}));

  const kernshard::fused::Gradient gradient{dy.data,
                                            x.stored.data,
                                            weight.stored.data,
                                            dx.stored.data,
                                            dw.stored.data,
                                            dbias.stored.data,
                                            x.rows,
                                            weight.columns,
                                            x.columns,
                                            dy.stride,
                                            x.stored.stride,
                                            weight.stored.stride,
                                            dx.stored.stride,
                                            dw.stored.stride,
                                            x.transposed,
                                            weight.transposed,
                                            dw.transposed,
                                            reserve.data,
                                            reserve.stride};
  call.finish(fused::backward(key_dtype, before, gradient, call.stream(),
                              pins_from<kernshard::gemm::Pins>(engine, tile, stages)));
  return nb::make_tuple(results[0], results[1], results[2]);
}

}  // namespace

void bind_fused_linear(nb::module_& module) {
  using namespace nb::literals;
  register_family("fused_linear", fused::built, fused::available);
  module.def("fused_linear", fused_linear, "x"_a.none(), "weight"_a.none(), "bias"_a = nb::none(),
             "activation"_a = nb::none(), nb::kw_only(), "reserve"_a = false, "out"_a = nb::none(),
             "engine"_a = nb::none(), "tile"_a = nb::none(), "stages"_a = nb::none(),
             R"(`activation(x @ weight + bias)` in one kernel, summed in float32.

`x` is `[..., K]` and `weight` is `[K, N]`, in float16 or bfloat16; either may be the transposed view
of a matrix. GELU is the tanh form. With `reserve`, the result is `(y, reserve)`, where the second is
what the next layer's `fused_linear_grad` needs. `engine`, `tile` and `stages` narrow the choice of
instantiation; by default the shape decides.)");
  module.def(
      "fused_linear_grad", fused_linear_grad, "dy"_a.none(), "x"_a.none(), "weight"_a.none(),
      "activation"_a = nb::none(), "reserve"_a = nb::none(), nb::kw_only(),
      "needs"_a = std::array{true, true, true}, "engine"_a = nb::none(), "tile"_a = nb::none(),
      "stages"_a = nb::none(),
      R"(`(dx, dweight, dbias)` for `y = x @ weight + bias`, with None where `needs` is false.

`activation` and `reserve` are those of the layer that made `x`. With them, `dx` is multiplied by
the activation's derivative, which makes it that layer's `dy`.)");
}

}  // namespace sample
