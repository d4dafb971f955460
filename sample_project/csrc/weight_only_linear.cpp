#include <kernels/weight_only_linear.h>
#include <kernels/weight_quantize.h>

#include "call.h"
#include "families.h"
#include "gemm.h"

namespace sample {
namespace {

namespace linear = kernels::weight_only_linear;
namespace quantize = kernels::weight_quantize;
namespace op = kernshard::weight_only;

// int4 weights come as uint8, two to a byte, so that no call can mistake one format for the other.
bool is_int4(const Tensor& weight) {
  if (weight.dtype != kInt8 && weight.dtype != kUint8) {
    refuse_type(weight.name, "the dtype must be int8, or uint8 for packed int4");
  }
  if (weight.ndim() != 2) refuse(weight.name, "it needs two dimensions");
  return weight.dtype == kUint8;
}

int checked_group_size(std::optional<int> size) {
  if (size && (*size == 0 || !op::is_group_size(*size)))
    refuse("group_size", "it must be None, 64 or 128");
  return size.value_or(0);
}

Shape scale_shape(std::int64_t n, std::int64_t k, int group_size) {
  return group_size ? Shape{(k + group_size - 1) / group_size, n} : Shape{n};
}

Matrix as_scale(const Tensor& scale, Dtype dtype, std::int64_t n, std::int64_t k, int group_size) {
  if (!group_size && scale.ndim() == 2)
    refuse(scale.name, "it has two dimensions, so give group_size");
  require_shape(scale, scale_shape(n, k, group_size));
  return as_matrix(scale, dtype, 2);
}

void require_depth(const Tensor& tensor, int multiple) {
  if (tensor.shape.back() % multiple != 0) {
    refuse(tensor.name, "its last dimension must be a multiple of " + std::to_string(multiple));
  }
}

nb::object weight_only_linear(nb::handle x_object, nb::handle weight_object,
                              nb::handle scale_object, nb::handle bias_object,
                              const Text& activation, std::optional<int> given_group_size,
                              nb::handle out_object, const Text& engine, std::optional<int> tile,
                              std::optional<int> stages) {
  Call call("x", x_object);
  const Tensor x_tensor = call.input("x", x_object);
  const Tensor weight_tensor = call.input("weight", weight_object);
  const Tensor scale_tensor = call.input("scale", scale_object);
  const std::optional<Tensor> bias_tensor = call.optional_input("bias", bias_object);

  const auto key_dtype = half_dtype<linear::Dtype>(x_tensor);
  const Dtype dtype = x_tensor.dtype;
  const int group_size = checked_group_size(given_group_size),
            in_byte = is_int4(weight_tensor) ? 2 : 1;
  const Matrix x = as_matrix(x_tensor, dtype, op::kAlignmentBytes);
  require_depth(x_tensor, op::kDepthMultiple * in_byte);
  require_shape(weight_tensor, {weight_tensor.shape[0], x.columns / in_byte});
  const Matrix weight = as_matrix(weight_tensor, weight_tensor.dtype, op::kAlignmentBytes);
  const int m = extent(x_tensor, x.rows, op::kMaxExtent),
            k = extent(x_tensor, x.columns, op::kMaxExtent);
  const int n = extent(weight_tensor, weight.rows, op::kMaxExtent);
  const Matrix scale = as_scale(scale_tensor, dtype, n, k, group_size);
  if (bias_tensor) require_shape(*bias_tensor, {n});
  const Matrix bias = bias_tensor ? as_matrix(*bias_tensor, dtype, 2) : Matrix{};

  const Tensor out_tensor = call.output("out", out_object, dtype, with_last(x_tensor.shape, n));
  const Matrix out = as_matrix(out_tensor, dtype, 2);
  require_apart(out_tensor, x_tensor, weight_tensor, scale_tensor, bias_tensor);

  using linear::Epilogue;
  const Epilogue epilogue = by_activation(activation, bias_tensor ? Epilogue::bias : Epilogue::none,
                                          Epilogue::bias_relu, Epilogue::bias_gelu);
  const op::Arguments arguments{x.data,      reinterpret_cast<const std::int8_t*>(weight.data),
                                scale.data,  bias.data,
                                out.data,    m,
                                n,           k,
                                x.stride,    weight.stride,
                                out.stride,  group_size,
                                scale.stride};
  call.finish(linear::run(key_dtype, in_byte == 2 ? linear::Weight::int4 : linear::Weight::int8,
                          epilogue, arguments, call.stream(),
                          pins_from<kernshard::gemm::Pins>(engine, tile, stages)));
  return out_tensor.object;
}

void convert(Call& call, quantize::Direction direction, const Tensor& values_tensor,
             const Tensor& weight_tensor, const Tensor& scale_tensor, int group_size) {
  const Matrix values = as_matrix(values_tensor, values_tensor.dtype, 2);
  const Matrix weight = as_matrix(weight_tensor, weight_tensor.dtype, 1);
  const Matrix scale =
      as_scale(scale_tensor, values_tensor.dtype, values.rows, values.columns, group_size);
  const op::Quantization arguments{values.data,
                                   reinterpret_cast<std::int8_t*>(weight.data),
                                   scale.data,
                                   extent(weight_tensor, values.rows, op::kMaxExtent),
                                   extent(weight_tensor, values.columns, op::kMaxExtent),
                                   values.stride,
                                   weight.stride,
                                   group_size,
                                   scale.stride};
  const auto format = is_int4(weight_tensor) ? quantize::Weight::int4 : quantize::Weight::int8;
  call.finish(quantize::get(half_dtype<quantize::Dtype>(values_tensor), format, direction)(
      arguments, call.stream()));
}

nb::tuple weight_quantize(nb::handle values_object, int bits, std::optional<int> given_group_size) {
  Call call("values", values_object);
  const Tensor values = call.input("values", values_object);
  half_dtype<quantize::Dtype>(values);
  if (values.ndim() != 2) refuse("values", "it needs two dimensions");
  if (bits != 4 && bits != 8) refuse("bits", "it must be 8 or 4");
  if (bits == 4) require_depth(values, 2 * op::kDepthMultiple);
  const int group_size = checked_group_size(given_group_size);
  const std::int64_t n = values.shape[0], k = values.shape[1];
  const Tensor weight =
      call.output("weight", nb::none(), bits == 4 ? kUint8 : kInt8, {n, k * bits / 8});
  const Tensor scale =
      call.output("scale", nb::none(), values.dtype, scale_shape(n, k, group_size));
  convert(call, quantize::Direction::quantize, values, weight, scale, group_size);
  return nb::make_tuple(weight.object, scale.object);
}

nb::object weight_dequantize(nb::handle weight_object, nb::handle scale_object,
                             std::optional<int> group_size) {
  Call call("weight", weight_object);
  const Tensor weight = call.input("weight", weight_object);
  const Tensor scale = call.input("scale", scale_object);
  half_dtype<quantize::Dtype>(scale);
  const int in_byte = is_int4(weight) ? 2 : 1;
  if (in_byte == 2) require_depth(weight, op::kDepthMultiple);
  const Tensor values =
      call.output("values", nb::none(), scale.dtype, {weight.shape[0], weight.shape[1] * in_byte});
  convert(call, quantize::Direction::dequantize, values, weight, scale,
          checked_group_size(group_size));
  return values.object;
}

}  // namespace

void bind_weight_only_linear(nb::module_& module) {
  using namespace nb::literals;
  register_family("weight_only_linear", linear::built, linear::available);
  register_family("weight_quantize", quantize::built, quantize::available);
  module.def("weight_only_linear", weight_only_linear, "x"_a.none(), "weight"_a.none(),
             "scale"_a.none(), "bias"_a = nb::none(), "activation"_a = nb::none(), nb::kw_only(),
             "group_size"_a = nb::none(), "out"_a = nb::none(), "engine"_a = nb::none(),
             "tile"_a = nb::none(), "stages"_a = nb::none(),
             R"(`activation(x @ weight_dequantize(weight, scale).T + bias)`, summed in float32.

`x` is `[..., K]` in float16 or bfloat16, with K a multiple of 16, or of 32 for int4. `weight` and
`scale` are as `weight_quantize` gives them, and `bias` is `[N]`. GELU is the tanh form. `engine`,
`tile` and `stages` narrow the choice of instantiation; by default the shape decides.)");
  module.def("weight_quantize", weight_quantize, "values"_a.none(), "bits"_a = 8,
             "group_size"_a = nb::none(),
             R"(Quantizes `[N, K]` values symmetrically, and returns `(weight, scale)`.

`weight` is `[N, K]` in int8, or for 4 bits `[N, K / 2]` in uint8. `scale` has the dtype of the
values, and is `[N]`, or `[ceil(K / group_size), N]` for groups of 64 or 128.)");
  module.def("weight_dequantize", weight_dequantize, "weight"_a.none(), "scale"_a.none(),
             "group_size"_a = nb::none(),
             "The `[N, K]` values that `weight` and `scale` stand for.");
}

}  // namespace sample
