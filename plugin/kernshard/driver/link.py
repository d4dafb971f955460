"""Links a shared library, and fails if it calls an instantiation that was not built.

The linker lets a shared library have undefined symbols, and a Python module needs that. A pruned
key would therefore show only on import, or on its first call. Whatever loads the module may
define any other symbol, so those pass.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernshard.core.cpp_names import Name, Pattern, symbol_name
from kernshard.core.errors import KernshardError
from kernshard.driver.command import parse_command
from kernshard.driver.linked import Readelf, defined_by_libraries

NAMES_FILE = "callable.json"
"""In a library's folder. What links to the library has that folder in a `-L` option."""
_Family = dict[str, Any]
"""One entry of that file."""


def link_checked(program: str, words: list[str]) -> int:
    """Run one command of a link, and return its exit status. `program` is readelf."""
    status = subprocess.call(words)
    command = parse_command(words, Path(), {})
    if status or not command.output or not command.values("-shared"):
        return status
    folders = [Path(folder) for folder in dict.fromkeys(command.values("-L"))]
    families = [
        (folder, family)
        for folder in folders
        if (folder / NAMES_FILE).is_file()
        for family in _read(folder / NAMES_FILE)
    ]
    if not families:
        return 0

    # Reading libraries and objects takes time, and most modules leave no suspect for it.
    readelf, output = Readelf(program), Path(command.output)
    spelled = {word for _, family in families for word in family["words"]}
    names = {symbol: symbol_name(symbol) for symbol in readelf.undefined(output)}
    suspects = {symbol: name for symbol, name in names.items() if spelled & name.own_words}
    for defined in defined_by_libraries(readelf, command) if suspects else ():
        suspects = {symbol: name for symbol, name in suspects.items() if symbol not in defined}
        if not suspects:
            return 0

    errors: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for folder, family in families:
        own = {s: name for s, name in suspects.items() if name.own_words & {*family["words"]}}
        objects = _objects(folder, family["name"]) if own else []
        for symbol, is_certain in _missing(family, own, objects, readelf):
            if is_certain:
                errors[symbol] = family["advice"]
            else:
                doubts[symbol] = (
                    f"The family {family['name']} builds this template, but has no such key. Add "
                    "the key, unless what loads this module defines the symbol."
                )
    for symbol in sorted(doubts.keys() - errors.keys()):
        print(
            f"warning: {output.name}: `{symbol}` is undefined\n  {doubts[symbol]}", file=sys.stderr
        )
    if errors:
        output.unlink()
        raise KernshardError(
            *(
                f"{output.name}: undefined reference to `{symbol}`\n  {advice}"
                for symbol, advice in sorted(errors.items())
            )
        )
    return 0


def _missing(
    family: _Family, suspects: dict[str, Name], objects: list[Path], readelf: Readelf
) -> Iterator[tuple[str, bool]]:
    """The symbols that are the family's, each with whether a key should have defined it."""
    if not family["exports"]:
        dispatched = {symbol for file in objects for symbol in readelf.in_tables(file)}
        yield from ((symbol, True) for symbol in suspects if symbol in dispatched)
        return
    exported = (symbol_name(symbol) for file in objects for symbol in readelf.exported(file))
    built = {name.parts for name in exported if name.arguments is not None}
    pruned = [Pattern(*fields) for fields in family["pruned"]] if suspects else []
    for symbol, name in suspects.items():
        is_built = name.arguments is not None and name.parts in built
        # Where the objects have the template, they know its namespace better than the text does.
        if any(pattern.may_be(name, in_any_namespace=is_built) for pattern in pruned):
            yield symbol, True
        elif is_built:
            yield symbol, family["prunes_macros"]


def _objects(folder: Path, family: str) -> list[Path]:
    """Those of a family's shards, which CMake keeps beside the folder of generated files."""
    shards = {s["name"] for s in _read(folder / "plan.json")["shards"] if s["family"] == family}
    objects = folder.parents[1] / f"CMakeFiles/{folder.name}.dir"
    return [file for file in objects.rglob("*.o") if re.sub(r"\..*", "", file.name) in shards]


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise KernshardError(f"{file}: this file is not whole\n  Run CMake again.") from None
