#include <kernels/value.h>

#include "made.h"

extern "C" int printf(const char*, ...);
template <int N>
int value();

#define SHOW(n) printf("%d ", value<n>());

int main() {
  KERNELS_VALUE_FOR_EACH(SHOW)
  printf("%d\n", MADE);
}
