#pragma once

namespace demo {

struct Result {
  int host_arch;    // what the launcher's object file was compiled for
  int device_arch;  // __CUDA_ARCH__ in the kernel that ran
  int calls;        // of all keys together
};

}  // namespace demo
