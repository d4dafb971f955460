// Arguments, run in order: "device N", "available", "call", "launch", "get N".
#include <kernels/arch_define.h>
#include <kernels/report.h>

#include <iostream>
#include <stdexcept>

namespace report = kernels::report;

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "device") cudaSetDevice(std::stoi(argv[++i]));
    if (word == "get") report::get(std::stoi(argv[++i]), report::Route::virtual_);
    if (word == "available") std::cout << "available " << report::available().size() << "\n";
    if (word == "macros") {
      std::cout << KERNELS_REPORT_HAS_TIER(75) << KERNELS_REPORT_HAS_TIER(80)
                << KERNELS_REPORT_HAS_TIER(90a) << KERNELS_REPORT_HAS_TARGET(90) << "\n";
    }
    if (word != "call" && word != "launch") continue;
    for (const report::Key& key : report::available()) {
      const demo::Result result = report::get(key)(word == "launch", nullptr);
      std::cout << key.written_for << " " << report::label(key.route) << " " << result.host_arch
                << " " << result.device_arch << " " << result.calls << "\n";
    }
  }
} catch (const std::runtime_error& error) {
  std::cout << error.what() << "\n";
}
