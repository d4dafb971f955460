"""Reads an object file's sections, symbols and relocations, and writes it again with new ones."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kernshard.core.errors import KernshardError

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")  # offset, type, symbol, addend
_MACHINE_AT, _TABLE_AT, _COUNT_AT = 0x12, 0x28, 0x3C
_PROGRAM_DATA, _SYMBOLS, _RELOCATIONS, _NO_BITS, _GROUP, _SECTION_INDICES = 1, 2, 4, 8, 17, 18
_WRITABLE, _LOADED, _EXECUTABLE, _INFO_IS_LINK, _RETAINED = 1, 2, 4, 0x40, 0x200000
_FIRST_RESERVED_INDEX, _INDEX_IS_ELSEWHERE = 0xFF00, 0xFFFF
_LOCAL, _GLOBAL, _WEAK = 0, 1, 2
_VARIABLE, _FUNCTION, _THREAD_VARIABLE = 1, 2, 6
_ADDRESS_RELOCATIONS = {62: 1, 183: 257, 21: 38}  # on x86-64, AArch64 and POWER


class _Header(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


@dataclass(frozen=True)
class Section:
    name: str
    flags: int
    is_zeroed: bool

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _LOADED)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE)

    @property
    def holds_constant_addresses(self) -> bool:
        """Only the loader writes to these."""
        return self.name.startswith(".data.rel.ro")

    @property
    def is_mutable(self) -> bool:
        return bool(self.flags & _WRITABLE) and not self.holds_constant_addresses


@dataclass(frozen=True)
class Symbol:
    number: int
    name: str
    info: int
    section: int
    """0 if it is undefined, or belongs to no section."""
    size: int

    @property
    def is_local(self) -> bool:
        return self.info >> 4 == _LOCAL

    @property
    def is_strong(self) -> bool:
        """Whether a link fails if two objects define it."""
        return self.info >> 4 == _GLOBAL

    @property
    def is_function(self) -> bool:
        return self.info & 15 == _FUNCTION

    @property
    def is_variable(self) -> bool:
        return self.info & 15 in (_VARIABLE, _THREAD_VARIABLE)


class Elf:
    """A 64-bit, little-endian object file. Sections and symbols are known by their numbers."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"\x7fELF\x02\x01"):
            raise KernshardError("the compiler did not write a 64-bit, little-endian ELF object")
        self._data = data
        (table,) = struct.unpack_from("<Q", data, _TABLE_AT)
        count, names_at = struct.unpack_from("<HH", data, _COUNT_AT)
        first = _Header(*_SECTION.unpack_from(data, table))  # it holds numbers that are too large
        end = table + (count or first.size) * _SECTION.size
        self._headers = list(map(_Header._make, _SECTION.iter_unpack(data[table:end])))
        self._section_names_at = first.link if names_at == _INDEX_IS_ELSEWHERE else names_at
        by_type = {header.type: number for number, header in enumerate(self._headers)}
        self._symbols_at, self._indices_at = by_type[_SYMBOLS], by_type.get(_SECTION_INDICES, 0)
        self._symbol_names_at = self._headers[self._symbols_at].link
        self._changed: dict[int, bytearray] = {}

    @cached_property
    def sections(self) -> list[Section]:
        names = self._content(self._section_names_at)
        return [Section(_name(names, h.name), h.flags, h.type == _NO_BITS) for h in self._headers]

    @cached_property
    def symbols(self) -> list[Symbol]:
        """As they were read."""
        names, symbols = self._content(self._symbol_names_at), []
        indices = self._words(self._indices_at) if self._indices_at else ()
        rows = _SYMBOL.iter_unpack(self._content(self._symbols_at))
        for number, (name, info, _, section, _, size) in enumerate(rows):
            if section >= _FIRST_RESERVED_INDEX:
                section = indices[number] if section == _INDEX_IS_ELSEWHERE else 0
            symbols.append(Symbol(number, _name(names, name), info, section, size))
        return symbols

    def groups(self) -> Iterator[tuple[Symbol, Sequence[int]]]:
        """The name and the sections of each group, of which the linker keeps one by that name."""
        for number, header in enumerate(self._headers):
            if header.type == _GROUP:
                yield self.symbols[header.info], self._words(number)[1:]

    def references(self) -> Iterator[tuple[int, list[Symbol]]]:
        """Each section that is loaded, with the symbols whose addresses it holds."""
        symbols = self.symbols
        for number, header in enumerate(self._headers):
            if header.type == _RELOCATIONS and self.sections[header.info].is_loaded:
                rows = _RELOCATION.iter_unpack(self._content(number))
                yield header.info, [symbols[row[2]] for row in rows if row[2]]

    def rename(self, symbol: Symbol, name: str) -> None:
        place = self._add_name(self._symbol_names_at, name)
        struct.pack_into(
            "<I", self._changing(self._symbols_at), symbol.number * _SYMBOL.size, place
        )

    def add_weak_alias(self, symbol: Symbol, name: str) -> None:
        table, place = self._changing(self._symbols_at), self._add_name(self._symbol_names_at, name)
        _, _, *rest = _SYMBOL.unpack_from(table, symbol.number * _SYMBOL.size)
        table += _SYMBOL.pack(place, _WEAK << 4 | symbol.info & 15, *rest)
        if self._indices_at:
            indices = self._changing(self._indices_at)
            indices += indices[4 * symbol.number : 4 * symbol.number + 4]

    def add_table(self, name: str, rows: Sequence[tuple[Symbol, bytes]]) -> None:
        """A section whose rows are each a symbol's address and some bytes."""
        (machine,) = struct.unpack_from("<H", self._data, _MACHINE_AT)
        content, relocations = bytearray(), bytearray()
        for symbol, rest in rows:
            kind = _ADDRESS_RELOCATIONS[machine]
            relocations += _RELOCATION.pack(len(content), kind, symbol.number, 0)
            content += bytes(8) + rest
        number, flags = len(self._headers), _LOADED | _WRITABLE | _RETAINED
        own, other = (self._add_name(self._section_names_at, n) for n in (name, f".rela{name}"))
        links = (self._symbols_at, number, 8, _RELOCATION.size)
        self._headers += [
            _Header(own, _PROGRAM_DATA, flags, 0, 0, 0, 0, 0, 8, 0),
            _Header(other, _RELOCATIONS, _INFO_IS_LINK, 0, 0, 0, *links),
        ]
        self._changed |= {number: content, number + 1: relocations}

    def written(self) -> bytes:
        """What has changed goes to the end, so that nothing else has to move."""
        if not self._changed:
            return self._data
        data, headers = bytearray(self._data), list(self._headers)
        for number, content in self._changed.items():
            data += bytes(-len(data) % 8)
            headers[number] = headers[number]._replace(offset=len(data), size=len(content))
            data += content
        data += bytes(-len(data) % 8)
        fits = len(headers) < _FIRST_RESERVED_INDEX
        headers[0] = headers[0]._replace(size=0 if fits else len(headers))
        struct.pack_into("<Q", data, _TABLE_AT, len(data))
        struct.pack_into("<H", data, _COUNT_AT, len(headers) if fits else 0)
        return b"".join([data, *(_SECTION.pack(*header) for header in headers)])

    def _content(self, number: int) -> bytes:
        header = self._headers[number]
        return self._data[header.offset : header.offset + header.size]

    def _words(self, number: int) -> tuple[int, ...]:
        return struct.unpack(f"<{self._headers[number].size // 4}I", self._content(number))

    def _changing(self, number: int) -> bytearray:
        if number not in self._changed:
            self._changed[number] = bytearray(self._content(number))
        return self._changed[number]

    def _add_name(self, table: int, name: str) -> int:
        names = self._changing(table)
        place = len(names)
        names += name.encode(errors="surrogateescape") + b"\0"
        return place


def _name(names: bytes, start: int) -> str:
    return names[start : names.index(0, start)].decode(errors="surrogateescape")
