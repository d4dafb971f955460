// Checks on DLPack tensors. Each error names the argument.
#pragma once

#include <cuda_runtime_api.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace sample {

namespace nb = nanobind;

using Tensor = nb::ndarray<nb::ro>;

[[noreturn]] inline void refuse(const char* name, const std::string& reason) {
  throw std::invalid_argument(std::string(name) + ": " + reason);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// A tensor seen as rows: its last dimension, with all the others merged.
struct Matrix {
  const char* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t stride;  // in elements; 0 if there is no second row
  std::int64_t item_size;

  bool empty() const { return rows == 0 || columns == 0; }
  const char* end() const { return data + ((rows - 1) * stride + columns) * item_size; }
  bool overlaps(const Matrix& other) const {
    return !empty() && !other.empty() && data < other.end() && other.data < end();
  }
};

inline Matrix as_matrix(const char* name, const Tensor& tensor, nb::dlpack::dtype dtype,
                        const char* dtype_name, int device, std::int64_t alignment) {
  if (tensor.dtype() != dtype) {
    throw nb::type_error((std::string(name) + ": the dtype must be " + dtype_name).c_str());
  }
  if (tensor.device_type() != nb::device::cuda::value || tensor.device_id() != device) {
    refuse(name, "it must be on CUDA device " + std::to_string(device));
  }
  if (tensor.ndim() == 0) refuse(name, "it needs at least one dimension");

  const std::size_t last = tensor.ndim() - 1;
  Matrix matrix{static_cast<const char*>(tensor.data()), 1, tensor.shape_ptr()[last], 0,
                static_cast<std::int64_t>(tensor.itemsize())};
  bool regular = matrix.columns == 1 || tensor.stride(last) == 1;
  for (std::size_t axis = last; axis-- > 0;) {
    if (tensor.shape(axis) == 1) continue;
    if (matrix.rows == 1) matrix.stride = tensor.stride(axis);
    regular = regular && matrix.stride >= 0 && tensor.stride(axis) == matrix.stride * matrix.rows;
    matrix.rows *= tensor.shape_ptr()[axis];
  }
  if (matrix.empty()) return {nullptr, matrix.rows, matrix.columns, 0, matrix.item_size};
  if (!regular) {
    refuse(name, "its rows must be contiguous and evenly spaced; pass a contiguous copy");
  }
  if ((reinterpret_cast<std::uintptr_t>(matrix.data) | matrix.stride * matrix.item_size) % alignment) {
    refuse(name, "each row must be aligned to " + std::to_string(alignment) + " bytes");
  }
  return matrix;
}

// Makes a device current until the end of the scope.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  ~OnDevice() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int device_;
  int previous_ = 0;
};

}  // namespace sample
