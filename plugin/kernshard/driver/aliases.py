"""Lets a project call the instantiations of a shard whose symbols have been renamed.

An explicit instantiation looks like any other shared function in an object file, so each renamed
symbol gets its old name back as a weak alias. The shard's own calls still go to its own copies.
objcopy can add a symbol, but not with a visibility or a size.
"""

import struct
from pathlib import Path

from kernshard.core.errors import KernshardError

_SECTION = struct.Struct("<IIQQQQIIQQ")  # name, type, flags, address, offset, size, link, ...
_SYMBOL = struct.Struct("<IBBHQQ")  # name, binding and type, visibility, section, value, size
_SYMBOLS, _SECTION_INDICES = 2, 18
_WEAK = 2


def add_aliases(file: Path, suffix: str) -> None:
    """For each symbol that `file` defines with `suffix`, add one without it."""
    data = bytearray(file.read_bytes())
    if not data.startswith(b"\x7fELF\x02\x01"):
        raise KernshardError(f"{file}: this is not a 64-bit, little-endian ELF object")
    (table,), (count,) = struct.unpack_from("<Q", data, 0x28), struct.unpack_from("<H", data, 0x3C)
    count = count or _SECTION.unpack_from(data, table)[5]  # where it is kept if it is large
    headers = [_SECTION.unpack_from(data, table + i * _SECTION.size) for i in range(count)]
    by_type = {header[1]: index for index, header in enumerate(headers)}

    def content(index: int) -> bytearray:
        offset, size = headers[index][4:6]
        return data[offset : offset + size]

    symbols_at, indices_at = by_type[_SYMBOLS], by_type.get(_SECTION_INDICES)
    names_at = headers[symbols_at][6]
    grown = {at: content(at) for at in (symbols_at, names_at, indices_at) if at is not None}
    names, ending = grown[names_at], suffix.encode()
    for number, (at, info, *rest) in enumerate(_SYMBOL.iter_unpack(content(symbols_at))):
        name = names[at : names.index(0, at)]
        if name.endswith(ending) and info >> 4 and rest[1]:  # neither local nor undefined
            grown[symbols_at] += _SYMBOL.pack(len(names), _WEAK << 4 | info & 15, *rest)
            names += name.removesuffix(ending) + b"\0"
            if indices_at is not None:
                grown[indices_at] += grown[indices_at][4 * number : 4 * number + 4]

    for index, section in grown.items():
        data += bytes(-len(data) % 8)
        struct.pack_into("<QQ", data, table + index * _SECTION.size + 24, len(data), len(section))
        data += section
    file.write_bytes(data)
