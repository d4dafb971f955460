"""The GPUs of this machine, as the driver reports them."""

import ctypes

from kernshard.core.arch import Arch

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def present_gpus() -> list[Arch]:
    """The architectures of the visible GPUs; none without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    archs = set()
    for device in range(count.value):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        archs.add(Arch(10 * major.value + minor.value))
    return sorted(archs)
