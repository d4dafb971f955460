"""Gives a generated shard its family's headers, with no folder added to the include path."""

from kernshard.shards.codegen.quoting import cmake_literal
from kernshard.spec import Family

# CMake puts a precompiled header's `-include` after a file's own options, though it has to be read
# first. GCC hands the preprocessor these options after all the others.
_IF_PRECOMPILED = (
    "$<$<BOOL:$<TARGET_PROPERTY:PRECOMPILE_HEADERS>"
    "$<TARGET_PROPERTY:PRECOMPILE_HEADERS_REUSE_FROM>>:-Xpreprocessor>"
)


def forced_includes(family: Family) -> str:
    """A list for COMPILE_OPTIONS.

    In the shard's text, a full path would keep caches from knowing it in another checkout.
    """
    words = []
    for header in dict.fromkeys(family.declarations + family.definitions):
        path = header[1:-1] if header.startswith("<") else str(family.folder / header)
        words += ["-include", cmake_literal(path)]
    prefix = f"{_IF_PRECOMPILED};" if family.language == "cxx" else ""
    return ";".join(prefix + word for word in words)
