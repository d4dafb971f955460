#include "tensor.h"

#include <cstdlib>
#include <functional>
#include <numeric>
#include <utility>

namespace sample {
namespace {

std::pair<const char*, const char*> span_of(const Tensor& tensor) {
  const char* first = tensor.data;
  const char* end = tensor.data + tensor.item_size();
  for (int axis = 0; axis < tensor.ndim(); ++axis) {
    const std::int64_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis] * tensor.item_size();
    (reach < 0 ? first : end) += reach;
  }
  return {first, end};
}

bool overlaps(const Tensor& one, const Tensor& other) {
  if (one.size() == 0 || other.size() == 0) return false;
  const auto [first, end] = span_of(one);
  const auto [other_first, other_end] = span_of(other);
  return first < other_end && other_first < end;
}

}  // namespace

std::string to_string(Dtype dtype) {
  constexpr const char* kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex"};
  if (dtype == kBool) return "bool";
  if (dtype.code >= std::size(kinds)) return "DLPack type " + std::to_string(dtype.code);
  return kinds[dtype.code] + std::to_string(dtype.bits);
}

// Inlined, this becomes a string instruction that is slow to start.
__attribute__((noinline)) void Shape::assign(const std::int64_t* values, int size) {
  size_ = size;
  std::copy_n(values, size, values_);
}

nb::tuple as_tuple(const Shape& shape) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  for (int axis = 0; axis < shape.size(); ++axis) {
    PyTuple_SetItem(tuple.ptr(), axis, PyLong_FromLongLong(shape[axis]));
  }
  return tuple;
}

void refuse(const char* name, const std::string& reason) {
  throw std::invalid_argument(name + (": " + reason));
}

void refuse_type(const char* name, const std::string& reason) {
  throw nb::type_error((name + (": " + reason)).c_str());
}

std::int64_t Tensor::size() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

bool Tensor::is_contiguous() const {
  std::int64_t expected = 1;
  for (int axis = ndim(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
  }
  return true;
}

void require_dtype(const Tensor& tensor, Dtype dtype) {
  if (tensor.dtype == dtype) return;
  refuse_type(tensor.name,
              "the dtype must be " + to_string(dtype) + ", not " + to_string(tensor.dtype));
}

void require_shape(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape == shape) return;
  refuse(tensor.name, "its shape must be " + to_string(shape) + ", not " + to_string(tensor.shape));
}

void require_contiguous(const Tensor& tensor) {
  if (!tensor.is_contiguous()) refuse(tensor.name, "it must be contiguous");
}

void require_apart(const Tensor& out, const Tensor& other) {
  if (overlaps(out, other)) refuse(out.name, std::string("it overlaps ") + other.name);
}

void require_apart(const Tensor& out, const std::optional<Tensor>& other) {
  if (other) require_apart(out, *other);
}

void require_in_place_or_apart(const Tensor& out, const Tensor& input) {
  if (!overlaps(out, input)) return;
  bool same =
      out.data == input.data && out.item_size() == input.item_size() && out.size() == input.size();
  for (int back = 1; same && back <= std::min(out.ndim(), input.ndim()); ++back) {
    const int axis = out.ndim() - back;
    same = out.shape[axis] == 1 || out.strides[axis] == input.strides[input.ndim() - back];
  }
  if (!same) refuse(out.name, std::string("it overlaps ") + input.name + " without being it");
}

void require_distinct_elements(const Tensor& out) {
  if (out.is_contiguous()) return;
  std::pair<std::int64_t, std::int64_t> axes[Shape::kMaxRank];
  for (int axis = 0; axis < out.ndim(); ++axis) {
    axes[axis] = {std::abs(out.strides[axis]), out.shape[axis]};
  }
  std::sort(axes, axes + out.ndim());
  std::int64_t reach = 0;
  for (int axis = 0; axis < out.ndim(); ++axis) {
    const auto [stride, extent] = axes[axis];
    if (extent > 1 && stride <= reach) refuse(out.name, "its elements overlap");
    reach += stride * (extent - 1);
  }
}

}  // namespace sample
