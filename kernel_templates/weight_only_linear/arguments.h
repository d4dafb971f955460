// What a caller of weight_only_linear passes. Light enough for any .cpp file.
#pragma once

#include <cstdint>

namespace kernshard::weight_only {

// Rows of x and weight are read 16 bytes at a time, so each starts on this boundary.
inline constexpr int kAlignmentBytes = 16;
// K is a multiple of this, so that no read crosses the end of a row of weight.
inline constexpr int kDepthMultiple = 16;
// The largest M, N or K. It leaves room to round up to a whole tile in an int.
inline constexpr int kMaxExtent = 1 << 30;

// Matrices are row-major and strides count elements. x, scale, bias and y hold the key's dtype.
struct Arguments {
  const void* x;              // [m, k]
  const std::int8_t* weight;  // [n, k]
  const void* scale;          // [n]
  const void* bias;           // [n]; null counts as zeros, and the epilogue `none` never reads it
  void* y;                    // [m, n]; overlaps no input
  int m;
  int n;
  int k;
  std::int64_t x_stride;
  std::int64_t weight_stride;
  std::int64_t y_stride;
};

}  // namespace kernshard::weight_only
