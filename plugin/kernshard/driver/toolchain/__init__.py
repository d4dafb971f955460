"""The tools and headers that a build uses: nvcc, the build tool, sccache, the driver, CUTLASS."""
