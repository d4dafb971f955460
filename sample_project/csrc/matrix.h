// A tensor seen as rows: its last dimension, with all the others merged.
#pragma once

#include "tensor.h"

namespace sample {

struct Matrix {
  char* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t stride;  // in elements; 0 if there is no second row
};

// Refuses a tensor of another dtype, or whose rows are uneven or off the alignment in bytes.
inline Matrix as_matrix(const Tensor& tensor, Dtype dtype, std::int64_t alignment) {
  require_dtype(tensor, dtype);
  if (tensor.ndim() == 0) refuse(tensor.name, "it needs at least one dimension");

  Matrix matrix{tensor.data, 1, tensor.shape.back(), 0};
  bool regular = matrix.columns == 1 || tensor.strides.back() == 1;
  for (int axis = tensor.ndim() - 1; axis-- > 0;) {
    if (tensor.shape[axis] == 1) continue;
    if (matrix.rows == 1) matrix.stride = tensor.strides[axis];
    regular = regular && matrix.stride >= 0 && tensor.strides[axis] == matrix.stride * matrix.rows;
    matrix.rows *= tensor.shape[axis];
  }
  if (tensor.size() == 0) return {nullptr, matrix.rows, matrix.columns, 0};
  if (!regular) {
    refuse(tensor.name, "its rows must be contiguous and evenly spaced; pass a contiguous copy");
  }
  const std::int64_t row_bytes = matrix.stride * tensor.item_size();
  if ((reinterpret_cast<std::uintptr_t>(matrix.data) | row_bytes) % alignment) {
    refuse(tensor.name, "each row must be aligned to " + std::to_string(alignment) + " bytes");
  }
  return matrix;
}

}  // namespace sample
