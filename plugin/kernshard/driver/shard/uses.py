"""Finds the variables of which each file has its own copy, and what a shard's keys do to them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kernshard.driver.ptx import ACCESSES, Summary
from kernshard.driver.shard.elf import Symbol
from kernshard.driver.shard.graph import Graph
from kernshard.driver.shard.mirror import FILLERS, SETTERS
from kernshard.driver.shard.names import readable

# With these the host gets at one copy of a device variable, and nothing repeats that for the rest.
_TAKE_AN_ADDRESS = re.compile(r"cudaGetSymbolAddress|cudaGraph\w*ToSymbol")
_OTHER_SETTERS = re.compile(r"cu(?:Func|Kernel)Set(?:Attribute|CacheConfig)|cudaKernelSetAttribute")
# <iostream>'s counter, and the tables that cuRAND passes around by address and never writes.
_LIBRARY_VARIABLES = re.compile(r"std::__ioinit|precalc_xorwow_\w*matrix|mrg32k3aM[12]\w*")
_STREAM_START_UP = re.compile(
    r"_ZNSt8ios_base4Init|__cxa_atexit|__dso_handle|_GLOBAL_OFFSET_TABLE_|__stack_chk_"
)
_COMPILERS_OWN = re.compile(r"_GLOBAL__(?:sub_)?[ID]_|__cxx_global_var_init")
_GUARD, _LOCAL_STATIC = "_ZGV", "_ZZ"
_LARGEST_STATUS = 4


class Use(NamedTuple):
    """Of one variable, in one shard."""

    keys: int
    """How many lead to it."""
    is_changed: bool
    """In a way that would not reach the copies in other shards."""
    is_filled: bool = False
    """From the host, which `mirror` repeats for those."""
    is_only_read: bool = False
    """By a key that does not fill it."""


def key_sections(graph: Graph, table: str) -> list[int]:
    """Where each key starts. Without a dispatch `table`, any entrance may be another key's."""
    if not table:
        return graph.entrances
    [symbol] = graph.symbols_in(graph.defined, lambda symbol: symbol.name == table)
    return graph.uses.get(symbol.section, [])


def host_variables(graph: Graph, keys: Sequence[int]) -> dict[Symbol, Use]:
    """The static ones that keys lead to, but for those that only mark a file's set-up as done."""
    shadows, setting_up = set(graph.shadows), graph.calling(SETTERS + FILLERS)
    guards = {s.name.removeprefix(_GUARD) for s in graph.elf.symbols if s.name.startswith(_GUARD)}

    def marks_set_up(symbol: Symbol) -> bool:
        """A function's `bool`, its `std::once_flag`, or the status that the set-up gave."""
        users = set(graph.users.get(symbol.section, ()))
        is_once = symbol.name[2:] in guards or users <= graph.calling(["pthread_once"])
        is_flag = symbol.size == 1 or (is_once and symbol.size <= _LARGEST_STATUS)
        return symbol.name.startswith(_LOCAL_STATIC) and is_flag and users <= setting_up

    return {
        symbol: Use(count, is_changed=True)
        for symbol in _static_variables(graph, graph.reached(keys))
        if symbol not in shadows and not marks_set_up(symbol)
        for count in [_count(keys, graph.reaching([symbol.section]))]
    }


def device_variables(graph: Graph, keys: Sequence[int], summary: Summary) -> dict[str, Use]:
    """Those that keys lead to, from the host or through a kernel of any tier."""
    accesses: dict[str, dict[str, str]] = {}
    for module in summary.values():
        for kernel, facts in module.kernels.items():
            for variable, access in facts.variables.items():
                by_kernel = accesses.setdefault(readable(variable), {})
                by_kernel[kernel] = max(by_kernel.get(kernel, access), access, key=ACCESSES.index)
    shadows = {readable(shadow.name): shadow for shadow in graph.shadows}
    managed = {readable(name) for module in summary.values() for name in module.managed}
    tables = {readable(name) for module in summary.values() for name in module.initialized}
    sections = {n: k.section for k in graph.kernels if accesses for n in graph.device_names(k)}
    filling, taking = graph.calling(FILLERS), _calling(graph, _TAKE_AN_ADDRESS)

    uses = {}
    for name in sorted(accesses.keys() | shadows.keys()):
        shadow, by_kernel = shadows.get(name), accesses.get(name, {})
        # A kernel that no key is seen to launch may still be launched by any.
        launching = (
            graph.reaching(sections[kernel] for kernel in by_kernel)
            if by_kernel.keys() <= sections.keys()
            else set(keys)
        )
        naming = graph.reaching([shadow.section]).intersection(keys) if shadow else set()
        may_change = graph.is_mutable(shadow) if shadow else name not in tables
        is_passed = "passed" in by_kernel.values() and not _LIBRARY_VARIABLES.fullmatch(name)
        if count := _count(keys, launching | naming):
            uses[name] = Use(
                count,
                "written" in by_kernel.values()
                or name in managed
                or (may_change and (is_passed or bool(naming & taking))),
                is_filled=may_change and bool(naming & filling),
                is_only_read=bool(launching.intersection(keys) - (naming & filling)),
            )
    return uses


def kernels_set_up_otherwise(graph: Graph, keys: Sequence[int]) -> dict[str, Use]:
    """Those whose attributes are set through calls that `mirror` cannot repeat, perhaps once."""
    guarded = [s for s in _calling(graph, _OTHER_SETTERS) if graph.shared_variables_used_by(s)]
    reached = graph.reached(guarded)
    return {
        readable(kernel.name): Use(_count(keys, graph.reaching([kernel.section])), is_changed=True)
        for kernel in graph.kernels
        if kernel.section in reached
    }


def has_start_up_code(graph: Graph) -> bool:
    """Other than that of nvcc and of <iostream>."""
    reached = graph.reached(graph.start_up)
    called = (name for name, sections in graph.callers.items() if sections & reached)
    variables = graph.symbols_in(reached, graph.is_mutable)
    return not all(map(_STREAM_START_UP.match, called)) or not all(map(_is_a_librarys, variables))


def made_at_start_up(graph: Graph) -> list[str]:
    """In an object that is not optimized: what each file would construct or run for itself."""
    variables = set(_static_variables(graph, graph.reached(graph.start_up))) - set(graph.shadows)
    functions = graph.symbols_in(graph.start_up, lambda s: not _COMPILERS_OWN.search(s.name))
    return sorted({readable(symbol.name) for symbol in (*variables, *functions)})


def defined_by_the_headers(graph: Graph, table: str) -> list[str]:
    """In a shard with a dispatch `table`: what is neither inline nor static, nor Kernshard's."""
    grouped = {section for _, members in graph.elf.groups() for section in members}
    strong = graph.symbols_in(graph.defined.keys() - grouped, lambda symbol: symbol.is_strong)
    return sorted(readable(symbol.name) for symbol in strong if table not in symbol.name)


def _static_variables(graph: Graph, sections: Iterable[int]) -> Iterator[Symbol]:
    for symbol in graph.symbols_in(sections, lambda s: s.is_local and graph.is_mutable(s)):
        if not symbol.name.startswith(_GUARD) and not _is_a_librarys(symbol):
            yield symbol


def _is_a_librarys(symbol: Symbol) -> bool:
    return bool(_LIBRARY_VARIABLES.fullmatch(readable(symbol.name)))


def _calling(graph: Graph, names: re.Pattern[str]) -> set[int]:
    return graph.calling(filter(names.match, graph.callers))


def _count(keys: Sequence[int], sections: set[int]) -> int:
    return sum(key in sections for key in keys)
