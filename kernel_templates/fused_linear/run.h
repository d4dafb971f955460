// Runs the fastest key that was built for this shape and this GPU. Throws std::runtime_error,
// saying what is missing, if there is none.
inline cudaError_t run(Dtype dtype, bool transpose_a, bool transpose_b, Epilogue epilogue,
                       const ::kernshard::fused::Arguments& arguments, cudaStream_t stream,
                       const ::kernshard::gemm::Pins& pins = {}) {
  constexpr std::array<::kernshard::gemm::Choice, 5> kChoices = {{
      {false, 64, 3, 0.27f, 0.3f},
      {false, 128, 3, 0.71f, 1.5f},
      {true, 64, 6, 0.19f, 0},
      {true, 128, 6, 0.395f, 0.3f},
      {true, 256, 4, 0.66f, 3.8f},
  }};
  const auto key_for = [&](const auto& choice, int stages) {
    const Engine engine = choice.wgmma ? Engine::wgmma : Engine::mma;
    return Key{engine, dtype, choice.tile, stages, transpose_a, transpose_b, epilogue};
  };
  return ::kernshard::gemm::run_best(kChoices, ::kernshard::fused::shape_of, key_for, arguments,
                                     stream, pins);
}

// The gradients of a layer. `before` is `none`, or the derivative of the activation that made x.
inline cudaError_t backward(Dtype dtype, Epilogue before, const ::kernshard::fused::Gradient& g,
                            cudaStream_t stream, const ::kernshard::gemm::Pins& pins = {}) {
  using ::kernshard::fused::Arguments;
  if (before == Epilogue::relu || before == Epilogue::gelu) return cudaErrorInvalidValue;
  if (g.dx) {
    const Arguments dx{g.dy,
                       g.w,
                       g.dx,
                       g.m,
                       g.k,
                       g.n,
                       g.dy_stride,
                       g.w_stride,
                       g.dx_stride,
                       nullptr,
                       const_cast<void*>(g.reserve),
                       g.reserve_stride};
    if (const cudaError_t status = run(dtype, false, !g.transpose_w, before, dx, stream, pins))
      return status;
  }
  if (!g.dw && !g.dbias) return cudaSuccess;

  Arguments dw =
      g.transpose_dw
          ? Arguments{g.dy, g.x, g.dw, g.n, g.k, g.m, g.dy_stride, g.x_stride, g.dw_stride}
          : Arguments{g.x, g.dy, g.dw, g.k, g.n, g.m, g.x_stride, g.dy_stride, g.dw_stride};
  if (!g.dw) dw.m = 0;
  dw.column_sums = {g.dy, g.dbias, g.m, g.n, g.dy_stride};
  return run(dtype, g.transpose_dw || !g.transpose_x, g.transpose_dw && g.transpose_x,
             Epilogue::none, dw, stream, pins);
}
