#pragma once

template <int Tile>
__global__ void kernel() {}

template <int Tile>
void launch(cudaStream_t stream) {
  kernel<Tile><<<1, Tile, 0, stream>>>();
}
