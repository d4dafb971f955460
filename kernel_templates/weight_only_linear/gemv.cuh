// The path for up to eight rows of x. Each weight is used once, so it skips shared memory.
//
// A block takes 16 channels, and its warps take turns along K. A thread multiplies whichever 16
// bytes of weights it loaded with the matching part of x, since the order of a sum is free.
#pragma once

#include "../gemm_common/launch.cuh"
#include "../gemm_common/warp_mma.cuh"
#include "arguments.h"
#include "formats.cuh"
#include "tiles.h"

namespace kernshard::weight_only {

inline constexpr int kGemvWarps = 4;

// Leaves the L1 cache to x.
__device__ __forceinline__ uint4 load_once(const void* address) {
  uint4 v;
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(address));
  return v;
}

// `Stages` loads of each channel are in flight at a time. With two, many blocks make up for that.
template <class Element, class Format, int Stages, class Epilogue>
__global__ __launch_bounds__(32 * kGemvWarps,
                             Stages == 2 ? 7 : 4) void gemv_kernel(const Arguments a,
                                                                   const Epilogue epilogue) {
  using namespace cute;
  constexpr int kPairs = 4 * Format::kPairs, kRun = 2 * kPairs;  // in one load
  constexpr int kRound = 4 * kRun * kGemvWarps;
  const unsigned warp = threadIdx.x / 32, line = threadIdx.x % 32 / 4, thread = threadIdx.x % 4;
  const unsigned down = (a.m + kGemvRows - 1) / kGemvRows;
  const int first_row = blockIdx.x % down * kGemvRows,
            first_channel = blockIdx.x / down * kGemvChannels;

  // Past the edges, threads repeat the last row or channel, and their sums are dropped.
  const int channel = ::min(first_channel + int(line), a.n - 1), gap = ::min(8, a.n - 1 - channel);
  const int offset = (4 * warp + thread) * kRun, group_shift = group_shift_of(a.group_size);
  const auto* x = static_cast<const std::uint16_t*>(a.x) +
                  ::min(first_row + int(line), a.m - 1) * a.x_stride + offset;
  const auto* weight = a.weight + channel * a.weight_stride + offset * Format::kBits / 8;
  const auto* scale = static_cast<const std::uint16_t*>(a.scale) +
                      (offset >> group_shift) * a.scale_stride + channel;
  const std::int64_t scale_round = (kRound >> group_shift) * a.scale_stride;

  const auto mma = gemm::warp_mma<Element>();
  constexpr int kAtOnce = size<2>(typename decltype(mma)::AtomShape_MNK{}) / 8;
  auto sums = make_tensor<float>(Shape<_4, _1, _1>{});
  clear(sums);
#pragma unroll 1
  for (int left = a.k - 4 * warp * kRun; left > 0; left -= Stages * kRound) {
    const auto is_inside = [&](int stage) { return int(stage * kRound + thread * kRun) < left; };
    uint4 words[Stages][2] = {};
    std::uint32_t scales[Stages][2];
#pragma unroll
    for (int i = 0; i < 2 * Stages; ++i) {
      if (is_inside(i / 2))
        words[i / 2][i % 2] =
            load_once(weight + i % 2 * gap * a.weight_stride + i / 2 * 64 * kGemvWarps);
    }
#pragma unroll
    for (int i = 0; i < 2 * Stages; ++i) {
      scales[i / 2][i % 2] =
          a.group_size && is_inside(i / 2) ? __ldg(scale + i % 2 * gap) : kOnes<Element>;
      if (i % 2) scale += scale_round;
    }
#pragma unroll
    for (int stage = 0; stage < Stages; ++stage) {
#pragma unroll
      for (int first = 0; first < kPairs; first += 4) {
        uint4 inputs = is_inside(stage)
                           ? __ldg(reinterpret_cast<const uint4*>(x + stage * kRound + 2 * first))
                           : uint4{};
        std::uint32_t pairs[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int pair = first + i / 2;
          const std::uint32_t word =
              reinterpret_cast<const std::uint32_t*>(&words[stage][i % 2])[Format::word_of(pair)];
          pairs[i] =
              scale_pair<Element>(Format::template unpack<Element>(word, Format::place_of(pair)),
                                  __byte_perm(scales[stage][i % 2], 0, 0x1010));
        }
        cute::gemm(mma,
                   make_tensor(make_rmem_ptr<Element>(pairs),
                               Shape<Int<4 * kAtOnce>, _1, Int<4 / kAtOnce>>{}),
                   make_tensor(make_rmem_ptr<Element>(&inputs),
                               Shape<Int<2 * kAtOnce>, _1, Int<4 / kAtOnce>>{}),
                   sums);
      }
    }
    x += Stages * kRound;
    weight += Stages * 64 * kGemvWarps;
  }

  const int row = first_row + threadIdx.x / 2,
            column = first_channel + threadIdx.x % 2 * gemm::kVector;
  const gemm::Run run{
      row, column,
      threadIdx.x < 2 * kGemvRows ? gemm::Matrix{nullptr, 0, a.m, a.n}.inside(row, column) : 0};
  const auto fetched = epilogue.fetch(run);
  __shared__ float shares[kGemvWarps][kGemvRows][kGemvChannels];
#pragma unroll
  for (int i = 0; i < 4; ++i) shares[warp][2 * thread + i % 2][line + i / 2 * 8] = sums(i);
  __syncthreads();
  if (run.count == 0) return;
  gemm::Floats total;
  total.clear();
#pragma unroll
  for (int i = 0; i < kGemvWarps * gemm::kVector; ++i) {
    total[i % gemm::kVector] += shares[i / gemm::kVector][threadIdx.x / 2]
                                      [threadIdx.x % 2 * gemm::kVector + i % gemm::kVector];
  }
  epilogue.store(run, total, fetched);
}

template <class Element, class Format, int Stages, class Epilogue>
cudaError_t run_gemv(Arguments a, Epilogue epilogue, cudaStream_t stream) {
  const std::int64_t blocks =
      std::int64_t{cute::ceil_div(a.m, kGemvRows)} * cute::ceil_div(a.n, kGemvChannels);
  void* arguments[] = {&a, &epilogue};
  return gemm::launch(reinterpret_cast<const void*>(gemv_kernel<Element, Format, Stages, Epilogue>),
                      blocks, 32 * kGemvWarps, 0, arguments, stream);
}

}  // namespace kernshard::weight_only
