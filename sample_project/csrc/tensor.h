// A view of a DLPack tensor. It knows its argument's name, so that every error can give it.
#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>

namespace sample {

namespace nb = nanobind;

using Dtype = nb::dlpack::dtype;

constexpr Dtype make_dtype(nb::dlpack::dtype_code code, std::uint8_t bits) {
  return {static_cast<std::uint8_t>(code), bits, 1};
}

inline constexpr Dtype kBool = make_dtype(nb::dlpack::dtype_code::Bool, 8);
inline constexpr Dtype kUint8 = make_dtype(nb::dlpack::dtype_code::UInt, 8);
inline constexpr Dtype kInt8 = make_dtype(nb::dlpack::dtype_code::Int, 8);
inline constexpr Dtype kInt32 = make_dtype(nb::dlpack::dtype_code::Int, 32);
inline constexpr Dtype kInt64 = make_dtype(nb::dlpack::dtype_code::Int, 64);
inline constexpr Dtype kFloat16 = make_dtype(nb::dlpack::dtype_code::Float, 16);
inline constexpr Dtype kBfloat16 = make_dtype(nb::dlpack::dtype_code::Bfloat, 16);
inline constexpr Dtype kFloat32 = make_dtype(nb::dlpack::dtype_code::Float, 32);
inline constexpr Dtype kFloat64 = make_dtype(nb::dlpack::dtype_code::Float, 64);

// The name that frameworks give it, such as "bfloat16".
std::string to_string(Dtype dtype);

// Raise ValueError and TypeError.
[[noreturn]] void refuse(const char* name, const std::string& reason);
[[noreturn]] void refuse_type(const char* name, const std::string& reason);

// Extents or strides, kept off the heap: a call has only a few microseconds.
class Shape {
 public:
  static constexpr int kMaxRank = 32;

  Shape() {}
  Shape(const std::int64_t* values, int size) { assign(values, size); }
  Shape(std::initializer_list<std::int64_t> values) : Shape(values.begin(), values.size()) {}
  Shape(const Shape& other) { *this = other; }
  Shape& operator=(const Shape& other) {
    assign(other.values_, other.size_);
    return *this;
  }

  void assign(const std::int64_t* values, int size);

  int size() const { return size_; }
  const std::int64_t* begin() const { return values_; }
  const std::int64_t* end() const { return values_ + size_; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t& back() { return values_[size_ - 1]; }
  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) throw std::length_error("a result has too many dimensions");
    values_[size_++] = value;
  }

  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  int size_ = 0;
  std::int64_t values_[kMaxRank];
};

nb::tuple as_tuple(const Shape& shape);
inline std::string to_string(const Shape& shape) { return nb::repr(as_tuple(shape)).c_str(); }

struct Tensor {
  const char* name;
  nb::object object;            // what Python gave, or gets back
  nb::ndarray<nb::ro> capsule;  // owns the export, if the view came through __dlpack__
  char* data;
  Dtype dtype;
  Shape shape;
  Shape strides;  // in elements

  int ndim() const { return shape.size(); }
  std::int64_t item_size() const { return dtype.bits / 8; }
  std::int64_t size() const;
  bool is_contiguous() const;
};

void require_dtype(const Tensor& tensor, Dtype dtype);
void require_shape(const Tensor& tensor, const Shape& shape);
void require_contiguous(const Tensor& tensor);

// Refuses the first tensor if its span, from its first to its last byte, meets that of another.
void require_apart(const Tensor& out, const Tensor& other);
void require_apart(const Tensor& out, const std::optional<Tensor>& other);
template <class... Others>
void require_apart(const Tensor& out, const Others&... others) {
  (require_apart(out, others), ...);
}

// Refuses an output that overlaps `input`, unless each element lies on the one that it comes from.
void require_in_place_or_apart(const Tensor& out, const Tensor& input);

// Refuses an output in which two elements may have one address.
void require_distinct_elements(const Tensor& out);

}  // namespace sample
