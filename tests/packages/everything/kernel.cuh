#pragma once
#include <value.h>

#ifndef FLAG
#define FLAG 0
#endif

template <int N>
__global__ void scale(float* out) {
  const int on_device = 100;
  out[0] = out[0] * out[1] + (N + on_device + IN_HEADER + FLAG);
}

template <int N>
void launch(float* out) {
  const int on_host = 100;
  scale<N><<<on_host, 1>>>(out);
}
