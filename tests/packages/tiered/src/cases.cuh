// One namespace for each thing that a tier can do to a kernel.
#pragma once

#ifdef __CUDA_ARCH__
#define ARCH __CUDA_ARCH__
#else
#define ARCH 0
#endif

// The assembler is given a name of this length in pieces.
#define TWICE(word) word##word
#define DOUBLED(word) TWICE(word)
#define LONG_NAME DOUBLED(DOUBLED(DOUBLED(DOUBLED(as_long_as_one_of_CUTLASS_))))
struct LONG_NAME;

#define CASE(name, threads, body)            \
  namespace name {                           \
  template <int Step, class = LONG_NAME>     \
  static __global__ void kernel(int* out) {  \
    body                                     \
  }                                          \
  template <int Step>                        \
  void launch(int* out) {                    \
    kernel<Step><<<1, threads>>>(out);       \
  }                                          \
  }

constexpr int kArchs[] = {__CUDA_ARCH_LIST__};

CASE(same, 1, *out += Step * FROM_CMAKE;)
CASE(constant, 1, *out += Step + (ARCH >= 860 ? 100 : 200);)
CASE(branch, 1, if (ARCH >= 860) out[1] = out[2] * out[3]; *out += Step;)
CASE(empty, 1, if (ARCH >= 800) *out = Step;)
CASE(trap, 1, if (ARCH < 800) __trap(); else *out = Step;)
CASE(host_list, kArchs[sizeof(kArchs) / sizeof(int) - 1], *out = Step;)
