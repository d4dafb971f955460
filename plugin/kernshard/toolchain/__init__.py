"""The tools and headers that a build uses: nvcc, the GPU's driver and CUTLASS."""
