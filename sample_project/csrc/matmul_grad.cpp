// A module of its own, so that the GPU operators import even where oneDNN cannot be loaded.
#include <cpu_kernels/matmul_grad.h>

#include "call.h"
#include "families.h"

namespace sample {
namespace {

namespace family = cpu_kernels::matmul_grad;
namespace op = kernshard::matmul_grad;

op::Tensor as_operand(const Tensor& tensor) {
  return {tensor.data, tensor.ndim(), tensor.shape.begin(), tensor.strides.begin()};
}

nb::tuple matmul_grad(nb::handle x_object, nb::handle y_object, nb::handle dout_object,
                      bool transpose_x, bool transpose_y, nb::handle dx_object,
                      nb::handle dy_object) {
  Call call("x", x_object, Device::cpu);
  const Tensor x = call.input("x", x_object);
  const Tensor y = call.input("y", y_object);
  const Tensor dout = call.input("dout", dout_object);
  if (x.dtype != kFloat32 && x.dtype != kBfloat16)
    refuse_type("x", "the dtype must be float32 or bfloat16");
  require_dtype(y, x.dtype);
  require_dtype(dout, x.dtype);

  const auto gradient = [&](const char* name, nb::handle wanted,
                            const Tensor& of) -> std::optional<Tensor> {
    if (wanted.is(Py_False)) return std::nullopt;
    Tensor out = call.output(name, wanted.is(Py_True) ? nb::none() : wanted, of.dtype, of.shape);
    require_contiguous(out);
    require_apart(out, x, y, dout);
    return out;
  };
  const std::optional<Tensor> dx = gradient("dx", dx_object, x);
  const std::optional<Tensor> dy = gradient("dy", dy_object, y);
  if (dy) require_apart(*dy, dx);

  const family::Dtype dtype = x.dtype == kFloat32 ? family::Dtype::f32 : family::Dtype::bf16;
  {
    const nb::gil_scoped_release unlocked;
    family::get(dtype, transpose_x,
                transpose_y)({as_operand(x), as_operand(y), as_operand(dout),
                              dx ? dx->data : nullptr, dy ? dy->data : nullptr});
  }
  return nb::make_tuple(dx ? dx->object : nb::none(), dy ? dy->object : nb::none());
}

}  // namespace
}  // namespace sample

NB_MODULE(_cpu, module) {
  sample::bind_families(module);
  sample::register_family("matmul_grad", sample::family::built, sample::family::available);
  module.def("matmul_grad", sample::matmul_grad);
}
