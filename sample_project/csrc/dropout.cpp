#include <kernels/dropout.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "elementwise.h"
#include "families.h"

namespace sample {
namespace {

namespace family = kernels::dropout;
namespace op = kernshard::dropout;
using kernels::broadcast::masked_mul;

op::Mode checked_mode(double p, std::string_view mode) {
  if (!(p >= 0 && p <= 1)) refuse("p", "it must be between 0 and 1");
  if (mode == "upscale_in_train") return op::Mode::upscale_in_train;
  if (mode == "downgrade_in_infer") return op::Mode::downgrade_in_infer;
  refuse("mode", "it must be 'upscale_in_train' or 'downgrade_in_infer'");
}

op::Tensor as_floating(const Tensor& tensor) {
  const op::Tensor operand = as_operand(tensor);
  if (!is_floating(operand.type)) refuse_type(tensor.name, "the dtype must be a float");
  return operand;
}

std::uint64_t as_word(const char* name, nb::handle object) {
  std::uint64_t word;
  if (!nb::try_cast(object, word)) refuse(name, "it must be an integer from 0 to 2**64 - 1");
  return word;
}

Shape mask_shape(Shape shape, const std::vector<int>& shared_axes) {
  for (const int axis : shared_axes) {
    if (axis < -shape.size() || axis >= shape.size())
      refuse("axes", "x has no axis " + std::to_string(axis));
    shape[axis < 0 ? axis + shape.size() : axis] = 1;
  }
  return shape;
}

nb::tuple dropout_nd(nb::handle x_object, double p, const std::vector<int>& axes, nb::handle seed,
                     nb::handle offset, bool training, std::string_view mode_name,
                     nb::handle out_object, nb::handle mask_object, int max_width,
                     int block_threads) {
  const op::Mode mode = checked_mode(p, mode_name);
  if (max_width < 1 || (max_width & (max_width - 1)) || max_width > 8)
    refuse("max_width", "it must be 1, 2, 4 or 8");
  if (block_threads < 1 || block_threads > 1024)
    refuse("block_threads", "it must be from 1 to 1024");

  Call call("x", x_object);
  const Tensor x = call.input("x", x_object);
  const op::Tensor input = as_floating(x);
  const Shape shape = mask_shape(x.shape, axes);
  const Tensor out = call.output_like("out", out_object, x.dtype, x);
  require_in_place_or_apart(out, x);
  if (!training) {
    call.finish(
        explained(family::infer(as_operand(out), input, p, mode, masked_mul, call.stream()), "x"));
    return nb::make_tuple(out.object, nb::none());
  }

  const Tensor mask = call.output("mask", mask_object, kUint8, shape);
  require_contiguous(mask);
  require_apart(mask, x, out);

  op::Random random{as_word("seed", seed)};
  std::optional<Tensor> counter;
  if (is_tensor(offset)) {
    counter = call.input("offset", offset);
    require_dtype(*counter, kInt64);
    if (counter->size() != 1) refuse("offset", "it must have one element");
    require_apart(*counter, mask, out);
    random.device_offset = reinterpret_cast<const std::int64_t*>(counter->data);
  } else {
    random.offset = as_word("offset", offset);
  }

  const op::Arguments arguments{input, as_operand(out), as_mask(mask), p,
                                mode,  random,          max_width,     block_threads};
  call.finish(explained(family::forward(arguments, masked_mul, call.stream()), "x"));
  return nb::make_tuple(out.object, mask.object);
}

nb::tuple dropout(nb::handle x, double p, nb::handle seed, nb::handle offset, bool training,
                  std::string_view mode, nb::handle out, nb::handle mask, int max_width,
                  int block_threads) {
  return dropout_nd(x, p, {}, seed, offset, training, mode, out, mask, max_width, block_threads);
}

nb::object dropout_grad(nb::handle dy_object, nb::handle mask_object, double p,
                        std::string_view mode_name, nb::handle out_object) {
  const op::Mode mode = checked_mode(p, mode_name);
  Call call("dy", dy_object);
  const Tensor dy = call.input("dy", dy_object);
  const op::Tensor input = as_floating(dy);
  const std::optional<Tensor> mask = call.optional_input("mask", mask_object);
  const auto fits = [](std::int64_t own, std::int64_t full) { return own == 1 || own == full; };
  if (mask &&
      !std::equal(mask->shape.begin(), mask->shape.end(), dy.shape.begin(), dy.shape.end(), fits)) {
    refuse("mask", "its shape must be " + to_string(dy.shape) + ", with 1 along shared axes");
  }
  const Tensor out = call.output_like("out", out_object, dy.dtype, dy);
  require_in_place_or_apart(out, dy);
  require_apart(out, mask);

  const op::Tensor dx = as_operand(out);
  call.finish(explained(
      mask ? family::gradient(dx, input, as_mask(*mask), p, mode, masked_mul, call.stream())
           : family::infer(dx, input, p, mode, masked_mul, call.stream()),
      "dy"));
  return out.object;
}

}  // namespace

void bind_dropout(nb::module_& module) {
  using namespace nb::literals;
  register_family("dropout", family::built, family::available);
  const auto def_forward = [&](const char* name, auto function, const char* doc, auto... axes) {
    const op::Arguments defaults{};
    module.def(name, function, "x"_a.none(), "p"_a, axes..., nb::kw_only(), "seed"_a = nb::none(),
               "offset"_a = 0, "training"_a = true, "mode"_a = "upscale_in_train",
               "out"_a = nb::none(), "mask"_a = nb::none(), "max_width"_a = defaults.max_width,
               "block_threads"_a = defaults.block_threads, doc);
  };
  def_forward("dropout", dropout,
              R"(Zeroes each element with probability `p`. Returns the result and a uint8 mask.

The mask depends on `seed`, `offset`, `p` and its shape alone, so give each call another offset.
In a CUDA graph make that a one-element int64 tensor on the device, and add to it in the graph.
Without `training` nothing is dropped, no seed is needed, and the mask is None.)");
  def_forward("dropout_nd", dropout_nd, "As `dropout`, with one mask shared along `axes`.",
              "axes"_a);
  module.def("dropout_grad", dropout_grad, "dy"_a.none(), "mask"_a.none(), "p"_a, nb::kw_only(),
             "mode"_a = "upscale_in_train", "out"_a = nb::none(),
             "The gradient of `dropout` or `dropout_nd`, given the mask that it returned.");
}

}  // namespace sample
