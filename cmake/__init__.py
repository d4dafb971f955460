"""The CMake package. A Python package too, so that the `cmake.root` entry point finds it."""
