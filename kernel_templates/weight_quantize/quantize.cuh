// Symmetric quantization. A warp takes the values of one scale, 32 at a time.
#pragma once

#include "../gemm_common/launch.cuh"
#include "../weight_only_linear/formats.cuh"
#include "arguments.h"

namespace kernshard::weight_only {

inline constexpr int kQuantizeWarps = 8;

template <class Element, class Format>
struct Group {
  std::uint16_t* values;
  std::uint8_t* bytes;
  std::uint16_t* scale;
  int first;  // this thread's first value
  int end;

  __device__ Group(const Quantization& a, int channel, int group)
      : values(static_cast<std::uint16_t*>(a.values) + channel * a.values_stride),
        bytes(reinterpret_cast<std::uint8_t*>(a.weight) + channel * a.weight_stride),
        scale(static_cast<std::uint16_t*>(a.scale) + group * a.scale_stride + channel),
        first(group * a.group_size + threadIdx.x % 32),
        end(a.group_size ? min(a.k, (group + 1) * a.group_size) : a.k) {}

  __device__ static int shift(int k) { return Format::shift_of(Format::place_of(k / 2), k % 2); }
  __device__ std::uint8_t& byte(int k) const {
    return bytes[4 * Format::word_of(k / 2) + shift(k) / 8];
  }
  __device__ float value(int k) const { return gemm::widen<Element>(values[k]).x; }

  __device__ void quantize() const {
    constexpr float kLargest = (1 << (Format::kBits - 1)) - 1;
    // Magnitudes order like their bits, and this way a NaN reaches the scale.
    unsigned largest = 0;
    for (int k = first; k < end; k += 32) largest = max(largest, values[k] & 0x7fffu);
    for (int distance = 1; distance < 32; distance *= 2)
      largest = max(largest, __shfl_xor_sync(~0u, largest, distance));

    // Dividing by the scale as it is stored keeps each weight as close as it can be.
    const std::uint16_t stored =
        gemm::narrow<Element>(__fdiv_rn(gemm::widen<Element>(largest).x, kLargest), 0);
    const float step = gemm::widen<Element>(stored).x;
    if (threadIdx.x % 32 == 0) *scale = stored;
    for (int k = first; k < end; k += 32) {
      const float steps = step > 0 ? roundf(__fdiv_rn(value(k), step)) : 0;
      unsigned bits =
          (static_cast<int>(fminf(fmaxf(steps, -kLargest), kLargest)) & ((1 << Format::kBits) - 1))
          << shift(k) % 8;
      if (Format::kBits == 4) bits |= __shfl_xor_sync(~0u, bits, 8);  // the other half of the byte
      if (shift(k) % 8 == 0) byte(k) = bits;
    }
  }

  __device__ void dequantize() const {
    const float step = gemm::widen<Element>(*scale).x;
    for (int k = first; k < end; k += 32) {
      const int steps =
          static_cast<int>(unsigned{byte(k)} << (32 - Format::kBits - shift(k) % 8)) >>
          (32 - Format::kBits);
      values[k] = gemm::narrow<Element>(steps * step, 0);
    }
  }
};

template <class Element, class Format, bool Quantize>
__global__ __launch_bounds__(32 * kQuantizeWarps) void quantize_kernel(const Quantization a,
                                                                       const int groups) {
  const std::int64_t index = std::int64_t{blockIdx.x} * kQuantizeWarps + threadIdx.x / 32;
  if (index / groups >= a.n) return;
  const Group<Element, Format> group(a, index / groups, index % groups);
  Quantize ? group.quantize() : group.dequantize();
}

template <class Element, class Format, bool Quantize>
cudaError_t run_quantize(Quantization a, cudaStream_t stream) {
  if (!gemm::are_extents(0, a.n, a.k) || !is_group_size(a.group_size) ||
      (Format::kBits == 4 && a.k % (2 * kDepthMultiple))) {
    return cudaErrorInvalidValue;
  }
  int groups = a.group_size ? (a.k + a.group_size - 1) / a.group_size : 1;
  void* arguments[] = {&a, &groups};
  return gemm::launch(reinterpret_cast<const void*>(quantize_kernel<Element, Format, Quantize>),
                      (std::int64_t{a.n} * groups + kQuantizeWarps - 1) / kQuantizeWarps,
                      32 * kQuantizeWarps, 0, arguments, stream);
}

template <class Element, class Format>
cudaError_t quantize(const Quantization& a, cudaStream_t stream) {
  return run_quantize<Element, Format, true>(a, stream);
}

template <class Element, class Format>
cudaError_t dequantize(const Quantization& a, cudaStream_t stream) {
  return run_quantize<Element, Format, false>(a, stream);
}

}  // namespace kernshard::weight_only
