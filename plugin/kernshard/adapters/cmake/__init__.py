"""What the CMake package asks of Python."""
