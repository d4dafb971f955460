#include "kernel.cuh"

void run(float* out) { launch<1>(out); }
