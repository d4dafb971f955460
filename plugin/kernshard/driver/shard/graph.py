"""What refers to what in an object file that has a section for each function and variable."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from kernshard.core.closure import closure
from kernshard.driver.shard.elf import Elf, Symbol

_START_UP = re.compile(r"\.(?:(?:init|fini)_array|[cd]tors)\b")
_UNWINDING = (".eh_frame", ".gcc_except_table")
_REGISTERS_KERNELS = "cudaRegisterAll"
_INSTRUMENTATION = re.compile(r"_sub_[ID]_\d|\.module_[cd]tor|^__llvm")  # sanitizers, coverage
_STUB = re.compile(r"(\d+)(?=__device_stub_)")
# What nvcc writes into every file, and what compilers do.
_GENERATED = re.compile(
    r"__device_stub_|__cudaFatCubinHandle|__fatDeviceText|__nv_|__nvrtc|__module_id_str"
    r"|^(?:__gcov|__llvm|__prof|__odr_asan|DW\.ref)"
)


class Graph:
    """Its nodes are the numbers of sections."""

    def __init__(self, elf: Elf) -> None:
        self.elf = elf
        self.defined: dict[int, list[Symbol]] = defaultdict(list)
        self.uses: dict[int, list[int]] = {}
        """In the order of the addresses in the section."""
        self.callers: dict[str, set[int]] = defaultdict(set)
        """By the name of an undefined symbol."""
        for symbol in elf.symbols:
            if symbol.section and (symbol.is_function or symbol.is_variable):
                self.defined[symbol.section].append(symbol)
        for section, symbols in elf.references():
            if not elf.sections[section].name.startswith(_UNWINDING):
                self.uses[section] = [symbol.section for symbol in symbols]
                for name in {symbol.name for symbol in symbols if not symbol.section}:
                    self.callers[name].add(section)

    @cached_property
    def users(self) -> dict[int, list[int]]:
        users = defaultdict(list)
        for section, used in self.uses.items():
            for other in set(used) - {section}:
                users[other].append(section)
        return dict(users)

    def reached(self, starts: Iterable[int]) -> set[int]:
        return closure(starts, self.uses)

    def reaching(self, ends: Iterable[int]) -> set[int]:
        return closure(ends, self.users)

    def calling(self, names: Iterable[str]) -> set[int]:
        """The sections from which a chain of references leads to one of these undefined names."""
        return self.reaching(section for name in names for section in self.callers.get(name, ()))

    def symbols_in(self, sections: Iterable[int], test: Callable[[Symbol], bool]) -> list[Symbol]:
        """Those that the project has written, or its libraries."""
        found = (symbol for section in sections for symbol in self.defined.get(section, ()))
        return [symbol for symbol in found if test(symbol) and not _GENERATED.search(symbol.name)]

    def is_mutable(self, symbol: Symbol) -> bool:
        return symbol.is_variable and self.elf.sections[symbol.section].is_mutable

    def shared_variables_used_by(self, section: int) -> list[Symbol]:
        """Those that are one for the program, and that the section names itself."""
        used = sorted(set(self.uses[section]))
        return self.symbols_in(used, lambda symbol: self.is_mutable(symbol) and not symbol.is_local)

    @cached_property
    def start_up(self) -> list[int]:
        """The functions that run before and after `main`, but for those that tools add."""
        return [
            section
            for section in self._constructors
            if section not in self._registering
            and not any(_INSTRUMENTATION.search(s.name) for s in self.defined.get(section, ()))
        ]

    @cached_property
    def kernels(self) -> list[Symbol]:
        """The host's function for each, whose address stands for the kernel."""
        return self.symbols_in(self._registered, lambda symbol: symbol.is_function)

    @cached_property
    def shadows(self) -> list[Symbol]:
        """The host's variable for each device variable, whose address stands for it."""
        return self.symbols_in(self._registered, lambda symbol: symbol.is_variable)

    def device_names(self, kernel: Symbol) -> set[str]:
        """One of these is the kernel's name in the PTX. A static one has another on the host."""
        names = {kernel.name}
        for section in self.reached([kernel.section]):
            for symbol in self.defined.get(section, ()):
                if stub := _STUB.search(symbol.name):
                    name = symbol.name[stub.end() : stub.end() + int(stub[1])]
                    names.add(name.removeprefix("__device_stub_"))
        return names

    @cached_property
    def _constructors(self) -> list[int]:
        tables = [n for n in self.uses if _START_UP.match(self.elf.sections[n].name)]
        return [section for table in tables for section in self.uses[table]]

    @cached_property
    def _registering(self) -> set[int]:
        def is_nvccs(section: int) -> bool:
            return any(_REGISTERS_KERNELS in s.name for s in self.defined.get(section, ()))

        return set(filter(is_nvccs, self._constructors))

    @cached_property
    def _registered(self) -> list[int]:
        """nvcc's start-up code calls one function, which may be inlined, to register them all."""
        callbacks = self.reached(self._registering) & {
            section
            for section, symbols in self.defined.items()
            if any(s.is_function and "cudaEntityRegisterCallback" in s.name for s in symbols)
        }
        return sorted({used for s in callbacks | self._registering for used in self.uses[s]})

    @cached_property
    def entrances(self) -> list[int]:
        """What other files can use and this one does not, and what start-up code hands out."""
        exported = [
            section
            for section, symbols in self.defined.items()
            if not all(symbol.is_local for symbol in symbols)
            and set(self.users.get(section, ())) <= self._cold_parts(section)
        ]
        handed_out = [used for section in self.start_up for used in self.uses.get(section, ())]
        functions = self.symbols_in(handed_out, lambda s: s.is_function and s.is_local)
        return sorted({*exported, *self.start_up, *(symbol.section for symbol in functions)})

    def _cold_parts(self, section: int) -> set[int]:
        """A function's jump tables and unlikely branches lead back into it."""
        used = self.uses.get(section, ())
        return {n for n in used if all(".cold" in s.name for s in self.defined.get(n, ()))}
