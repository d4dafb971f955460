#include <kernels/scale.h>
#include <kernels/text.h>

#include <iostream>
#include <stdexcept>

namespace scale = kernels::scale;

int main(int argc, char** argv) try {
  if (argc > 1) scale::get(std::stoi(argv[1]), scale::Type::int_, true);
  std::cout << kernels::text::get()() << "\n";
  for (const scale::Key& key : scale::available()) {
    std::cout << scale::to_string(key) << ": " << scale::get(key)(1.5) << "\n";
  }
} catch (const std::runtime_error& error) {
  std::cout << error.what() << "\n";
}
