"""The names of symbols, as the source spells them and as they are in every shard."""

import ctypes
import re
from functools import cache, lru_cache

_FILE_SCOPE = re.compile(r"_INTERNAL_\w+::")


def portable(name: str) -> str:
    """nvcc puts the file's name into the names of static kernels and anonymous namespaces."""
    while found := re.search(r"(\d+?)(?=_GLOBAL__N_|_INTERNAL_)", name):
        name = name[: found.start()] + "?" + name[found.end() + int(found[1]) :]
    return name


@lru_cache(maxsize=4096)
def readable(name: str) -> str:
    """The same for a variable on the device and on the host. A very long name stays mangled."""
    library, status = _cxx_library(), ctypes.c_int()
    address = library["__cxa_demangle"]
    address.restype = ctypes.c_void_p
    encoded = name.encode(errors="surrogateescape")
    text = address(encoded, None, None, ctypes.byref(status)) if name.startswith("_Z") else None
    if not text:
        return portable(name)
    try:
        return _FILE_SCOPE.sub("", ctypes.string_at(text).decode(errors="replace"))
    finally:
        library.free(ctypes.c_void_p(text))


@cache
def _cxx_library() -> ctypes.CDLL:
    return ctypes.CDLL("libstdc++.so.6")
