"""Links a shared library, and fails if it calls an instantiation that was not built.

The linker lets a shared library have undefined symbols, and a Python module needs that. A pruned
key would therefore show only on import, or on its first call.
"""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from kernshard.core.brackets import without_template_arguments
from kernshard.core.errors import KernshardError
from kernshard.driver.command import parse_command, spelled

NAMES_FILE = "callable.json"
"""In a library's folder. What links to the library has that folder in a `-L` option."""
# A name that ends in @VERSION was found in some library.
_UNDEFINED = re.compile(r"^ *\d+: \S+ +\S+ \w+ +GLOBAL .*? UND ([^@\n]+)$", re.M)
_DEFINED = re.compile(r"^ *\d+: \S+ +\S+ \w+ +\w+ .*? \d+ ([^@\n]+)", re.M)


def link_checked(readelf: str, words: list[str]) -> int:
    """Run one command of a link, and return its exit status."""
    status = subprocess.call(words)
    command = parse_command(words, Path(), {})
    if status or not command.output or not command.values("-shared"):
        return status
    files = [Path(folder, NAMES_FILE) for folder in command.values("-L")]
    families = [f for file in files if file.is_file() for f in _read_families(file)]
    if not families:
        return 0

    def symbols(pattern: re.Pattern[str], file: str) -> list[str]:
        return pattern.findall(_run_tool(readelf, "--wide", "--demangle", "--dyn-syms", file))

    output = command.output
    missing = {
        symbol: family
        for symbol in symbols(_UNDEFINED, output)
        for family in families
        if _belongs(symbol, family["templates"], family["pruned"])
    }
    for word in dict.fromkeys(spelled(command.options)) if missing else ():
        if word != output and re.search(r"\.so[.\d]*$", word) and _is_elf(Path(word)):
            for symbol in symbols(_DEFINED, word):
                missing.pop(symbol, None)
    if missing:
        Path(output).unlink()
        raise KernshardError(
            *(
                f"{Path(output).name}: undefined reference to `{symbol}`\n  {family['advice']}"
                for symbol, family in sorted(missing.items())
            )
        )
    return 0


def _read_families(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise KernshardError(f"{file}: this file is not whole\n  Run CMake again.") from None


def _belongs(symbol: str, templates: list[str], pruned: list[str]) -> bool:
    """Whether a demangled name is that of one of `templates`, or is among `pruned`."""
    name = without_template_arguments(symbol, "$")
    parts = (name.partition("(")[0].split() or [""])[-1].split("::")
    return parts[-1] in pruned or any(p.endswith("$") and p[:-1] in templates for p in parts)


def _is_elf(file: Path) -> bool:
    """Some libraries are linker scripts."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _run_tool(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode:
        raise KernshardError(f"{command[0]} failed on {command[-1]}: {done.stderr.strip()}")
    return done.stdout
