"""Sums up what each kernel of a PTX file does."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kernshard.core.closure import closure

_TARGET = re.compile(r"^\.target sm_(\w+)", re.M)
_VARIABLE = re.compile(
    r"\n(?:\.\w+ +)?\.(global|const) ([^=;\n]*?)([\w$]+)((?:\[\d*\])*) *(?:=([^;]*))?;"
)
_FUNCTION = re.compile(
    r"(?:\.\w+ +)?\.(entry|func)\s*(?:\([^)]*\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?[^;{]*\{"
)
_HEADING = re.compile(r"\n(?=\.(?:visible|weak|entry|func)\b)")
_CALLED = re.compile(r"\bcall(?:\.uni)?\s*(?:\([^)]*\),)?\s*([%\w$]+)")
_NAME = re.compile(r"[%\w$]+")
_STORES = (
    r"st|atom|red|sust|sured|multimem\.(?:st|red)|wmma\.store|tensormap|cp\.(?:reduce\.)?async"
)
_WRITES = re.compile(
    r"[\s{;](?:(?:st|atom|red|wmma\.store)(?![\w.:]*\.(?:param|local|shared))\.|sust\.|sured\."
    r"|multimem\.(?:st|red)\.|cp\.(?:reduce\.)?async\.bulk(?:\.tensor\.\dd)?\.global)"
)
_INSTRUCTION = re.compile(r"^[\s{]*(?:@\S+\s+)?([a-z][\w.:]*)\s+([^,;]+),([^;]*);", re.M)
_KEEPS_AN_ADDRESS = re.compile(r"(?:mov|add|sub|mad|cvta|cvt|selp|and|or)\.")
# Calling these writes nothing that the program could read.
_REPORTS = {"vprintf", "__assertfail"}
ACCESSES = ("read", "passed", "written")
"""What code does with a variable, from the mildest. `passed` is by its address."""


class Kernel(NamedTuple):
    has_parameters: bool
    writes: bool
    """To memory that outlasts it."""
    traps: bool
    breaks: bool
    """Whether it has a breakpoint, which is how CUTLASS says "not implemented"."""
    has_mma: bool
    variables: dict[str, str]
    """Those that it uses, each with one of `ACCESSES`."""


class Module(NamedTuple):
    kernels: dict[str, Kernel]
    initialized: list[str]
    """The variables that have an initial value, or are of one byte, as an empty constant is."""
    managed: list[str]


Summary = dict[str, Module]
"""By tier."""


def summary_text(files: Iterable[Path]) -> str:
    """One line of JSON, for `read_summary`."""
    texts = (file.read_text(errors="replace") for file in sorted(files))
    return json.dumps({tier[1]: _module(t) for t in texts if (tier := _TARGET.search(t))})


def read_summary(text: str) -> Summary:
    return {
        tier: Module({name: Kernel(*kernel) for name, kernel in kernels.items()}, *rest)
        for tier, (kernels, *rest) in json.loads(text).items()
    }


def _module(text: str) -> Module:
    text = text.partition("\n\t.section")[0]  # debug information
    declared = [found for found in _VARIABLE.finditer(text) if not found[3].startswith("$")]
    names = {found[3] for found in declared}
    pointed_to = {n for found in declared for n in _NAME.findall(found[5] or "") if n[0] > "9"}
    bodies, entries = {}, {}
    for part in _HEADING.split(text):
        if function := _FUNCTION.match(part):
            bodies[function[2]] = part[function.end() :]  # inline assembly may hide its end
            if function[1] == "entry":
                entries[function[2]] = bool((function[3] or "").strip())
    calls = {name: _CALLED.findall(body) for name, body in bodies.items() if "\tcall" in body}
    for register in [name for called in calls.values() for name in called if name[0] == "%"]:
        calls[register] = list(bodies.keys() - entries.keys())  # a pointer may lead to any
    accesses = {name: dict(_accesses(body, names)) for name, body in bodies.items()}

    def kernel(name: str) -> Kernel:
        called = sorted(closure([name], calls))
        code = "".join(bodies.get(function, "") for function in called)
        used: dict[str, str] = {}
        for variable, access in (item for f in called for item in accesses.get(f, {}).items()):
            used[variable] = max(used.get(variable, "read"), access, key=ACCESSES.index)
        if used:  # one of them may hold the address of another
            used = dict.fromkeys(sorted(pointed_to & names), "passed") | used
        return Kernel(
            entries[name],
            bool(_WRITES.search(code)) or any(f not in bodies.keys() | _REPORTS for f in called),
            "trap;" in code or "__assertfail" in called,
            "brkpt;" in code,
            "mma." in code or "mma_async." in code,
            used,
        )

    return Module(
        {name: kernel(name) for name in entries},
        [f[3] for f in declared if f[5] or (f[4] == "[1]" and "8 " in f[2][-3:])],
        [found[3] for found in declared if ".managed" in found[2]],
    )


def _accesses(body: str, variables: set[str]) -> Iterator[tuple[str, str]]:
    """Follows each variable's address through the registers, in whatever order they are set."""
    named = [name for name in variables if name in body]
    copies: dict[str, list[str]] = defaultdict(list)
    stored_to: set[str] = set()
    stored: set[str] = set()
    seen: set[str] = set()
    for operation, first, rest in _INSTRUCTION.findall(body) if named else ():
        targets, sources = _NAME.findall(first), _NAME.findall(rest)
        seen.update(targets, sources)
        if _KEEPS_AN_ADDRESS.match(operation):
            for source in sources:
                copies[source] += targets
        elif re.match(_STORES, operation):
            address = _NAME.findall(re.findall(r"\[[^]]*|$", first + rest)[0])
            stored_to.update(address)
            if not operation.startswith("cp."):  # which reads at its second address
                stored.update(set(sources).difference(address))
    for name in seen.intersection(named):
        holders = closure([name], copies)
        is_passed = not stored.isdisjoint(holders)
        yield name, ACCESSES[2 if not stored_to.isdisjoint(holders) else is_passed]
