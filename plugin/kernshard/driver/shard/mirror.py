"""Makes what the host sets on a kernel or a device variable hold for every shard's copy of it.

Each shard has its own copies, while the `static` that says "done" is one for the program. So each
lists its copies in a section, and calls the CUDA runtime through `mirror.cpp`, which repeats a
call for the others.
"""

import hashlib
import struct
from collections.abc import Callable, Iterator

from kernshard.driver.shard.elf import Symbol
from kernshard.driver.shard.graph import Graph
from kernshard.driver.shard.names import portable, readable

SETTERS = ("cudaFuncSetAttribute", "cudaFuncSetCacheConfig")
FILLERS = (
    "cudaMemcpyToSymbol",
    "cudaMemcpyToSymbol_ptds",
    "cudaMemcpyToSymbolAsync",
    "cudaMemcpyToSymbolAsync_ptsz",
)
_SECTION = "kernshard_copies"
_ROW = struct.Struct("<QQ")  # after the address: which copies belong together, and the family


def mirror(graph: Graph, family: str, is_safe: Callable[[str], bool]) -> None:
    """`family` is unique in a program. It is empty for a file that had its own copies before."""
    filling = graph.reached(graph.calling(FILLERS)) if family else set()
    copies = {kernel: portable(kernel.name) for kernel in graph.kernels} | {
        shadow: f"{readable(shadow.name)} {shadow.size}"
        for shadow in graph.shadows
        if (graph.is_mutable(shadow) or shadow.section in filling)
        and not is_safe(readable(shadow.name))
    }
    links = [(copy, family) for copy in copies if family]
    links += [(copy, guard) for copy, guard in _guards(graph) if copy in copies]
    owner = _number(family) if family else 0
    if rows := [(c, _ROW.pack(_number(f"{copies[c]} {link}"), owner)) for c, link in links]:
        graph.elf.add_table(_SECTION, rows)
    for symbol in graph.elf.symbols:
        if not symbol.section and symbol.name in SETTERS + FILLERS:
            graph.elf.rename(symbol, f"kernshard_{symbol.name}")


def _guards(graph: Graph) -> Iterator[tuple[Symbol, str]]:
    """Each copy with each variable of the program that may say whether it has been set up.

    Other families and files that share such a variable need the set-up too.
    """
    for calls, copies in ((SETTERS, graph.kernels), (FILLERS, graph.shadows)):
        found: dict[tuple[Symbol, str], None] = {}
        for section in sorted(graph.calling(calls)):
            guards = graph.shared_variables_used_by(section)
            reached = graph.reached([section]) if guards else set()
            found |= {(c, g.name): None for c in copies if c.section in reached for g in guards}
        yield from found


def _number(text: str) -> int:
    digest = hashlib.sha256(text.encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:8], "little")
