"""Keeps the linker from merging the host code of shards that were compiled differently.

Every object holds its own copy of each inline function and template that it uses, in a COMDAT
group, and the linker keeps the first. A launcher that two shards share would then start the
first shard's kernel for both. Renaming the groups keeps the copies apart. Variables keep their
names, so that a singleton stays one, unless their initial value leads to a kernel.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.driver.aliases import add_aliases

EXPORTING = "kx"
"""Starts the scope of a shard whose instantiations the project calls by name."""
_GROUP = re.compile(r"^COMDAT group section .*? \[(\S+)\] contains.*\n.*\n((?: +\[.*\n)+)", re.M)
_MEMBER = re.compile(r"\[ *(\d+)\] +(\S+)")
_SHARED_SYMBOL = re.compile(r"^ *\d+: \S+ +\S+ \w+ +(?:WEAK|GLOBAL|UNIQUE) .* (\d+) (\S+)$", re.M)
# Code, and constants that hold addresses (vtables, tables of launchers), except type information.
_PRIVATE_SECTION = re.compile(r"\.text|\.data\.rel\.ro(?!.*\._ZTI)")
_RELOCATIONS = re.compile(r"^Relocation section '\.rela?(\S+)'.*\n.*\n((?:.+\n)+)", re.M)
_REFERENCE = re.compile(r"(\S+) [-+] \w+$", re.M)
_IN_EVERY_KERNEL_STUB = "__cudaPopCallConfiguration"


def isolate(raw: str, output: str, scope: str, objcopy: str, readelf: str) -> None:
    """Copy an object file, giving its shared code names that end in `scope`.

    `raw` is left as it is: ccache may have made it a hard link to its own copy.
    """
    listing = run_tool(readelf, "--wide", "--section-groups", "--symbols", "--relocs", raw)
    names = dict.fromkeys(_private_names(listing))
    renames, renamed = Path(f"{output}.renames"), Path(f"{output}.part")
    try:
        renames.write_text("".join(f"{name} {name}.{scope}\n" for name in names))
        run_tool(objcopy, f"--redefine-syms={renames}", raw, str(renamed))
        if scope.startswith(EXPORTING):
            add_aliases(renamed, f".{scope}")
        renamed.replace(output)
    finally:
        renames.unlink(missing_ok=True)
        renamed.unlink(missing_ok=True)


def _private_names(listing: str) -> Iterator[str]:
    groups = [(name, dict(_MEMBER.findall(rows))) for name, rows in _GROUP.findall(listing)]
    section_names = {index: name for _, members in groups for index, name in members.items()}
    symbols = _SHARED_SYMBOL.findall(listing)
    launching = _leading_to_kernels(
        listing, {name: section_names[index] for index, name in symbols if index in section_names}
    )
    private: set[str] = set()
    for signature, members in groups:
        if any(_PRIVATE_SECTION.match(name) or name in launching for name in members.values()):
            private.update(members)
            yield signature
    yield from (name for index, name in symbols if index in private)


def _leading_to_kernels(listing: str, section_of: dict[str, str]) -> set[str]:
    """The sections from which a chain of references reaches a kernel's host stub."""
    users: dict[str, set[str]] = {}
    for section, rows in _RELOCATIONS.findall(listing):
        for name in _REFERENCE.findall(rows):
            users.setdefault(section_of.get(name, name), set()).add(section)
    found: set[str] = set()
    pending = [_IN_EVERY_KERNEL_STUB]
    while pending:
        new = users.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def run_tool(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode:
        raise KernshardError(f"{command[0]} failed on {command[-1]}: {done.stderr.strip()}")
    return done.stdout
