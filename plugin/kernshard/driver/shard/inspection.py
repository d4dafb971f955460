"""Compiles a shard so that its object shows its state, and reads that."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping

from kernshard.driver.command import Command
from kernshard.driver.shard import uses
from kernshard.driver.shard.graph import Graph
from kernshard.driver.shard.names import readable
from kernshard.driver.shard.options import (
    GCC_KEEPING,
    SECTIONS,
    keeping_variables,
    link_time_options,
    with_host_options,
)
from kernshard.driver.shard.state import short_name
from kernshard.driver.shard.trials import Compiled, Trials
from kernshard.driver.shard.uses import Use

_UNOPTIMIZED = ("-O0", "-fno-lto", *SECTIONS)
# GCC lists there the static variables that a file never writes, or never reads.
_LIST_READ_ONLY = ("-O2", "-fno-lto", "-fdump-ipa-whole-program=stdout")
_LISTED = re.compile(r"^Clearing variable flags:(.*)", re.M)
_ENTRY = re.compile(r"([^/]*)/\d+ \(([a-z-]+)\)")  # a declaration, its number and a finding


async def compile_to_inspect(command: Command, trials: Trials) -> tuple[Compiled, Compiled]:
    """The shard, and an object that has all of its variables. Mostly they are the same."""
    keeping = await keeping_variables(command, trials.context)
    compiled = await trials.compile(with_host_options(command, *SECTIONS, *keeping))
    if keeping and not link_time_options(command):
        return compiled, compiled
    return compiled, await trials.try_out(with_host_options(command, *_UNOPTIMIZED), "shown")


async def uses_of(shown: Compiled, table: str, command: Command, trials: Trials) -> dict[str, Use]:
    """By the name of each variable that every shard has its own copy of."""

    def read() -> tuple[dict[str, Use], list[str]]:
        graph = shown.graph
        keys = uses.key_sections(graph, table)
        on_host = uses.host_variables(graph, keys)
        found = {readable(symbol.name): use for symbol, use in on_host.items()}
        found |= uses.device_variables(graph, keys, shown.summary)
        found |= uses.kernels_set_up_otherwise(graph, keys)
        return found, [readable(s.name) for s in on_host if _has_a_value(graph, s.section)]

    found, tables = await asyncio.to_thread(read)
    # `static const char* name = "..."` and its like are constants in all but their type.
    if tables and GCC_KEEPING in await keeping_variables(command, trials.context):
        listing = await trials.try_out(with_host_options(command, *_LIST_READ_ONLY), "listed")
        for name in _never_written(listing.result.out, tables):
            found[name] = found[name]._replace(is_changed=False)
    return found


async def of_the_headers(
    found: Mapping[str, Use], command: Command, trials: Trials
) -> dict[str, Use]:
    """Without the variables that a key's own text declares, since no other key can name them."""
    text = await trials.preprocess(trials.without_source(command))
    words = {word.decode() for word in set(re.findall(rb"\w+", text))}
    return {
        name: use
        for name, use in found.items()
        if name.startswith("_Z") or words.issuperset(re.findall(r"\w+", short_name(name)))
    }


async def made_at_start_up(command: Command, trials: Trials) -> list[str]:
    """The static variables that are constructed then, and the functions that run by themselves."""
    unoptimized = await trials.try_out(with_host_options(command, *_UNOPTIMIZED), "start-up")
    return uses.made_at_start_up(unoptimized.graph)


def _has_a_value(graph: Graph, section: int) -> bool:
    return not graph.elf.sections[section].is_zeroed


def _never_written(listing: bytes, names: list[str]) -> set[str]:
    """GCC leaves out namespaces, so a name counts only if as many are listed as there are."""
    entries = _ENTRY.findall("".join(_LISTED.findall(listing.decode(errors="replace"))))
    read_only = Counter(
        word
        for declaration, finding in entries
        if finding == "read-only"
        for word in set(re.findall(r"\w+", declaration))
    )
    last = {name: short_name(name).rpartition("::")[2] for name in names}
    needed = Counter(last.values())
    return {name for name, word in last.items() if read_only[word] >= needed[word]}
