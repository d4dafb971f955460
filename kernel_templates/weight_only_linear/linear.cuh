// The weight-only GEMM kernel and the host function that launches it.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <climits>

#include "arguments.h"
#include "epilogue.cuh"
#include "main_loop.cuh"

// Below sm80, CUTLASS would compile this to a kernel with no MMA in it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "weight_only_linear needs tier 80 or higher"
#endif

namespace kernshard::weight_only {

template <class Loop>
union SharedStorage {
  typename Loop::Mma::SharedStorage main_loop;
  OutputTile<Loop> output;
};

// Thread blocks walk down this many tiles of x before they move on to the next tile of weight,
// so that the blocks running together share both operands in L2.
inline constexpr int kBandTiles = 16;

template <class Element, int TileM, int Stages, class Epilogue>
__global__ void __launch_bounds__(MainLoop<Element, TileM, Stages>::kThreads)
    linear_kernel(const Arguments args, const int tiles_m, const int tiles_n,
                  const typename MainLoop<Element, TileM, Stages>::XIterator::Params x_params,
                  const typename MainLoop<Element, TileM, Stages>::WeightIterator::Params weight_params) {
  using Loop = MainLoop<Element, TileM, Stages>;
  extern __shared__ __align__(128) char shared_bytes[];
  auto& shared = *reinterpret_cast<SharedStorage<Loop>*>(shared_bytes);

  const unsigned band_start = blockIdx.x / (kBandTiles * tiles_n) * kBandTiles;
  const unsigned band_height = min(kBandTiles, tiles_m - static_cast<int>(band_start));
  const unsigned in_band = blockIdx.x - band_start * tiles_n;
  const int first_row = (band_start + in_band % band_height) * Loop::kTileM;
  const int first_column = in_band / band_height * Loop::kTileN;

  typename Loop::XIterator x(x_params, static_cast<Element*>(const_cast<void*>(args.x)),
                             {args.m, args.k}, threadIdx.x, {first_row, 0});
  typename Loop::WeightIterator weight(weight_params, const_cast<std::int8_t*>(args.weight),
                                       {args.k, args.n}, threadIdx.x, {0, first_column});

  // The shuffle tells the compiler that the warp's index is the same in every lane.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  typename Loop::Mma mma(shared.main_loop, threadIdx.x, warp, threadIdx.x % 32);
  typename Loop::Mma::FragmentC sums;
  sums.clear();
  if (args.k > 0) {  // the main loop reads one tile even when there is none
    mma((args.k + Loop::kTileK - 1) / Loop::kTileK, sums, x, weight, sums);
  }

  shared.output.fill(sums);
  __syncthreads();
  shared.output.template store<Element, Epilogue>(args, first_row, first_column);
}

inline bool rows_are_aligned(const void* data, std::int64_t stride_bytes) {
  return (reinterpret_cast<std::uintptr_t>(data) | stride_bytes) % kAlignmentBytes == 0;
}

// Returns cudaErrorInvalidValue, and launches nothing, for arguments that arguments.h rules out.
template <class Element, int TileM, int Stages, class Epilogue>
cudaError_t linear(const Arguments& args, cudaStream_t stream) {
  using Loop = MainLoop<Element, TileM, Stages>;
  if (std::min({args.m, args.n, args.k}) < 0 || std::max({args.m, args.n, args.k}) > kMaxExtent) {
    return cudaErrorInvalidValue;
  }
  if (args.m == 0 || args.n == 0) return cudaSuccess;

  const int tiles_m = (args.m + Loop::kTileM - 1) / Loop::kTileM;
  const int tiles_n = (args.n + Loop::kTileN - 1) / Loop::kTileN;
  if (args.k % kDepthMultiple != 0 || std::int64_t{tiles_m} * tiles_n > INT_MAX ||
      !rows_are_aligned(args.x, args.x_stride * sizeof(Element)) ||
      !rows_are_aligned(args.weight, args.weight_stride)) {
    return cudaErrorInvalidValue;
  }

  const auto kernel = linear_kernel<Element, TileM, Stages, Epilogue>;
  constexpr int kSharedBytes = sizeof(SharedStorage<Loop>);
  if constexpr (kSharedBytes > 48 * 1024) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
    if (status != cudaSuccess) return status;
  }
  kernel<<<tiles_m * tiles_n, Loop::kThreads, kSharedBytes, stream>>>(
      args, tiles_m, tiles_n, typename Loop::RowMajor(args.x_stride),
      typename Loop::ColumnMajor(args.weight_stride));
  return cudaGetLastError();
}

}  // namespace kernshard::weight_only
