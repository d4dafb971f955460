// Runs the fastest key that was built for this shape and this GPU. Throws std::runtime_error,
// saying what is missing, if there is none.
inline cudaError_t run(Dtype dtype, Weight weight, Epilogue epilogue,
                       ::kernshard::weight_only::Arguments arguments, cudaStream_t stream,
                       const ::kernshard::gemm::Pins& pins = {}) {
  // With few channels there are few GEMV blocks, and each needs more loads in flight.
  const int gemv_stages = arguments.n > 8192 ? 2 : 4;
  const std::array<::kernshard::gemm::Choice, 10> choices = {{
      {false, 8, gemv_stages, 0.028f, 0},
      {false, 16, 3, 0.08f, 0.2f},
      {false, 32, 4, 0.2f, 0.3f},
      {false, 64, 3, 0.265f, 0.5f},
      {false, 128, 3, 0.8f, 2},
      {true, 16, 4, 0.2f, 0.5f},
      {true, 32, 4, 0.23f, 0.7f},
      {true, 64, 4, 0.28f, 1},
      {true, 128, 4, 0.39f, 2},
      {true, 256, 4, 0.68f, 3},
  }};
  // Without a bias, `none` and `bias` give the same.
  if (epilogue == Epilogue::none) arguments.bias = nullptr;
  const bool is_plain =
      arguments.bias == nullptr && (epilogue == Epilogue::none || epilogue == Epilogue::bias);
  const auto key_for = [&](const auto& choice, int stages) {
    const Engine engine = choice.wgmma ? Engine::wgmma : Engine::mma;
    const auto with = [&](Epilogue own) {
      return Key{dtype, choice.tile, stages, own, weight, engine};
    };
    if (!is_plain) return with(epilogue);
    const bool only_bias_is_built = !find(with(Epilogue::none)) && find(with(Epilogue::bias));
    return with(only_bias_is_built ? Epilogue::bias : Epilogue::none);
  };
  return ::kernshard::gemm::run_best(choices, ::kernshard::weight_only::shape_of, key_for,
                                     arguments, stream, pins);
}
