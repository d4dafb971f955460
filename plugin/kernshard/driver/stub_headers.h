// What the host compiler reads in nvcc's last step, beside the files that nvcc's tools have written.
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include "crt/host_runtime.h"
#include "crt/host_runtime.h"  // for its second half
#include "fatbinary_section.h"
