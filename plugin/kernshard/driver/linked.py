"""Asks the files of a link what they define and what they need. Names come demangled."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.driver.command import Command, spelled

_SYMBOL = re.compile(
    r"^ *(?P<index>\d+): (?P<value>\w+) +(?P<size>\w+) (?P<type>\w+) +(?P<binding>\w+) +\w+ "
    r"(?:\[.*?\] )? *(?P<section>\d+|UND) (?P<name>.+)$",
    re.M,
)
_SECTION = re.compile(r"^ *\[ *(\d+)\] \S+ +RELA? +\w+ (\w+) .* (\d+) +\d+$", re.M)
_RELOCATIONS = re.compile(r"^Relocation section .* at offset 0x(\w+) .*\n.*\n((?:.+\n?)+)", re.M)
_RELOCATION = re.compile(r"^([0-9a-f]{16}) +([0-9a-f]{8})[0-9a-f]{8} ", re.M)
_RENAMED = re.compile(r" \[clone \.k[xs][0-9a-f]+\]$|\.k[xs][0-9a-f]+$")


@dataclass(frozen=True)
class _Symbol:
    name: str
    binding: str
    section: int | None
    start: int
    size: int


@dataclass(frozen=True)
class Readelf:
    program: str

    def undefined(self, library: Path) -> list[str]:
        """A name with @VERSION was found in some library, and a weak one may stay missing."""
        symbols = _symbols(self._run(library, "--dyn-syms")).values()
        return [
            s.name
            for s in symbols
            if s.section is None and s.binding == "GLOBAL" and "@" not in s.name
        ]

    def defined(self, library: Path) -> set[str]:
        symbols = _symbols(self._run(library, "--dyn-syms")).values()
        return {symbol.name.partition("@")[0] for symbol in symbols if symbol.section}

    def needed(self, library: Path) -> tuple[list[str], list[str]]:
        """The libraries that it asks for, and the folders that it names for them."""
        listing = self._run(library, "--dynamic")
        paths = ":".join(re.findall(r"\(R(?:UN)?PATH\).*?\[(.*)\]", listing))
        folders = re.sub(r"\$\{?ORIGIN\}?", lambda _: str(library.parent), paths).split(":")
        return re.findall(r"\(NEEDED\).*?\[(.*)\]", listing), folders

    def exported(self, file: Path) -> list[str]:
        """What an object defines for others, as against the templates that it merely uses.

        A compiler emits an implicit instantiation only if the object refers to it. The exception
        is a destructor, whose variants come together.
        """
        symbols, references = self._object(file)
        used = {(target.section, target.start) for _, _, target in references if target.size}
        return [
            symbol.name
            for symbol in symbols
            if symbol.section
            and symbol.binding != "LOCAL"
            and "::~" not in symbol.name
            and (symbol.binding == "GLOBAL" or (symbol.section, symbol.start) not in used)
        ]

    def in_tables(self, file: Path) -> list[str]:
        """The functions that the shard of a `function` family hands to its dispatch."""
        symbols, references = self._object(file)
        tables = [s for s in symbols if s.section and re.fullmatch(r"kernshard_\w+", s.name)]
        return [
            target.name
            for section, offset, target in references
            if any(t.section == section and t.start <= offset < t.start + t.size for t in tables)
        ]

    def _object(self, file: Path) -> tuple[list[_Symbol], list[tuple[int, int, _Symbol]]]:
        """Its symbols, and for each reference the section and offset that it is made from."""
        try:
            listing = self._run(file, "--sections", "--symbols", "--relocs")
        except KernshardError:  # clang's under LTO, or another configuration's, half written
            return [], []
        symbols = _symbols(listing)
        applies_to = {int(at, 16): int(target) for _, at, target in _SECTION.findall(listing)}
        references = [
            (applies_to.get(int(at, 16), 0), int(offset, 16), symbols[int(index, 16)])
            for at, rows in _RELOCATIONS.findall(listing)
            for offset, index in _RELOCATION.findall(rows)
            if int(index, 16) in symbols
        ]
        return list(symbols.values()), references

    def _run(self, file: Path, *options: str) -> str:
        done = subprocess.run(
            [self.program, "--wide", "--demangle", *options, file],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
        if done.returncode:
            raise KernshardError(f"{self.program} failed on {file}: {done.stderr.strip()}")
        return done.stdout


def defined_by_libraries(readelf: Readelf, command: Command) -> Iterator[set[str]]:
    """The symbols of each library that is loaded with a link's output, nearest first."""
    named = [Path(word) for word in spelled(command.options) if re.search(r"\.so[.\d]*$", word)]
    pending = list(dict.fromkeys([Path(command.output), *filter(_is_elf, named)]))
    folders = [*command.values("-L"), *(str(file.parent) for file in named)]
    folders += os.environ.get("LD_LIBRARY_PATH", "").split(":")
    seen = {file.name for file in pending}
    for library in pending:
        yield readelf.defined(library)
        needed, own_folders = readelf.needed(library)
        for name in (name for name in needed if name not in seen):
            seen.add(name)
            places = (Path(folder, name) for folder in (*own_folders, *folders) if folder)
            found = next(filter(_is_elf, places), None) or _of_system(command, name)
            if _is_elf(found):
                pending.append(found)


def _is_elf(file: Path) -> bool:
    """Some libraries are linker scripts."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _of_system(command: Command, name: str) -> Path:
    done = subprocess.run([command.program, f"-print-file-name={name}"], capture_output=True)
    return Path(os.fsdecode(done.stdout.strip()) or name)


def _symbols(listing: str) -> dict[int, _Symbol]:
    return {
        int(row["index"]): _Symbol(
            _RENAMED.sub("", row["name"]),
            row["binding"],
            None if row["section"] == "UND" else int(row["section"]),
            int(row["value"], 16),
            int(row["size"], 0),
        )
        for row in _SYMBOL.finditer(listing)
    }
