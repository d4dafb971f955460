// A CUDA runtime for programs that are linked with --wrap. As in the real one, each object file has
// its own kernels and variables. A launch prints its kernel's attribute and its file's first table.
#include <cstddef>
#include <cstdio>
#include <map>

namespace {

struct Runtime {
  std::map<const void*, void*> file_of_kernel;
  std::map<void*, const void*> table_of_file;
  std::map<const void*, int> values;
};

Runtime& runtime() {
  static Runtime& state = *new Runtime;
  return state;
}

int launch(const void* kernel) {
  Runtime& state = runtime();
  const void* table = state.table_of_file[state.file_of_kernel.at(kernel)];
  std::printf("[%d %d] ", state.values[kernel], state.values[table]);
  return 0;
}

}  // namespace

extern "C" {

void __wrap___cudaRegisterFunction(void* file, const void* kernel) {
  runtime().file_of_kernel[kernel] = file;
}

void __wrap___cudaRegisterVar(void* file, const void* variable) {
  runtime().table_of_file.emplace(file, variable);
}

int __wrap_cudaFuncSetAttribute(const void* kernel, int, int value) {
  runtime().values[kernel] = value;
  return 0;
}

int __wrap_cudaMemcpyToSymbol(const void* variable, const int* from) {
  runtime().values[variable] = *from;
  return 0;
}

int __wrap___cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return 0;
}

int __wrap___cudaLaunchKernel(const void* kernel) { return launch(kernel); }
int __wrap_cudaLaunchKernel(const void* kernel) { return launch(kernel); }
int __wrap___cudaPushCallConfiguration() { return 0; }
int __wrap___cudaPopCallConfiguration() { return 0; }
int __wrap_cudaFuncGetAttributes() { return 0; }
int __wrap_cudaGetDevice(int* device) { return *device = 0; }
}
