"""Shards C++ and CUDA template kernels by GPU architecture. The backend is `kernshard.build`."""
