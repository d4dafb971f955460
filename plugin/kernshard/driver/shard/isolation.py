"""Keeps the linker from merging the host code of shards that were compiled differently.

Every object holds its own copy of each inline function and template that it uses, in a COMDAT
group, and the linker keeps the first. A launcher that two shards share would then start the
first shard's kernel for both. Renaming the groups keeps the copies apart. Variables keep their
names, so that a singleton stays one, unless their initial value leads to a kernel.
"""

from kernshard.driver.shard.graph import Graph

_IN_EVERY_KERNEL_STUB = "__cudaPopCallConfiguration"
_TYPE_INFORMATION = "_ZTI"


def isolate(graph: Graph, scope: str, exports: bool) -> None:
    """Give the object's shared code names that end in `scope`.

    If it `exports`, the project calls it by name. An explicit instantiation looks like any other
    shared function, so each symbol then gets its old name back as a weak alias. The object's own
    calls still go to its own copies.
    """
    elf, launching = graph.elf, graph.calling([_IN_EVERY_KERNEL_STUB])

    def is_private(number: int) -> bool:
        section = elf.sections[number]
        is_table = section.holds_constant_addresses and _TYPE_INFORMATION not in section.name
        return section.is_code or is_table or number in launching

    groups = [(name, members) for name, members in elf.groups() if any(map(is_private, members))]
    private = {number for _, members in groups for number in members}
    shared = [s for s in elf.symbols if s.section in private and not s.is_local]
    for symbol in dict.fromkeys([*(name for name, _ in groups), *shared]):
        elf.rename(symbol, f"{symbol.name}.{scope}")
    for symbol in shared if exports else ():
        elf.add_weak_alias(symbol, symbol.name)
