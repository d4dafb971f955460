"""Stops the build where a family's keys share state that each shard would have its own copy of.

The verdict is about keys, not shards, so it is the same for every job count.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from kernshard.core.brackets import without_template_arguments
from kernshard.core.errors import KernshardError
from kernshard.core.writing import write_whole
from kernshard.driver.command import Command
from kernshard.driver.depfile import read_depfile
from kernshard.driver.shard.directive import Directive
from kernshard.driver.shard.uses import Use
from kernshard.driver.steps import Context

_SUFFIX = ".uses"


def short_name(name: str) -> str:
    """As one would point to it in the source: `demo::launch::done`."""
    plain = without_template_arguments(
        re.sub(r"\(anonymous namespace\)::|\[abi:\w+]", "", name), ""
    )
    while (shorter := re.sub(r"\([^()]*\)(?: const)?", "", plain)) != plain:
        plain = shorter
    return (plain.split() or [name])[-1]


def is_listed(name: str, patterns: Sequence[str]) -> bool:
    """A pattern may leave out the namespaces and functions around the variable."""
    short = short_name(name)
    return any(fnmatchcase(short, p) or fnmatchcase(short, f"*::{p}") for p in patterns)


def refuse_start_up_code(names: Sequence[str], directive: Directive) -> None:
    _refuse(dict.fromkeys(names, "is made at start-up, once in each shard"), directive)


def refuse_definitions(names: Sequence[str], directive: Directive) -> None:
    """The linker would, but only for a job count that makes several shards."""
    if names:
        raise KernshardError(
            f"families.{directive.family}: `{short_name(names[0])}` is defined in a header, so "
            "each shard would define it\n"
            "  Make it `inline` or a template, or define it in a file of its own. Or keep the\n"
            "  family in one shard, with a `shard-size` that holds all its keys."
        )


def refuse_shared_state(
    uses: Mapping[str, Use], directive: Directive, command: Command, context: Context
) -> None:
    """Each shard leaves its `uses` beside its object, and then reads the others'.

    So of two that compile at once, at least one sees both.
    """
    file = context.folder / f"{command.output}{_SUFFIX}"
    if not uses:
        file.unlink(missing_ok=True)
        return
    inputs = read_depfile(context.folder / command.depfile) or [command.source]
    content = context.digests.sources(context.folder, inputs)[0]
    write_whole(file, json.dumps([directive.family, inputs, content, uses]).encode())

    beside = set(file.parent.glob(f"*{_SUFFIX}")) - {file}
    others = list(_current_uses(beside, directive.family, context))
    causes = {}
    for name, use in uses.items():
        every = [use, *(other[name] for other in others if name in other)]
        if len(every) > 1 or (use.keys > 1 and not directive.is_pinned):
            if any(use.is_changed for use in every):
                causes[name] = "is shared by keys, and each shard would change a copy of its own"
            elif any(use.is_filled for use in every) and any(use.is_only_read for use in every):
                causes[name] = "is filled by some keys for others, and each shard has its own copy"
    _refuse(causes, directive)


def _current_uses(files: set[Path], family: str, context: Context) -> Iterator[dict[str, Use]]:
    """A shard that is about to be compiled again will have its say then."""
    for file in files:
        with suppress(FileNotFoundError):
            theirs, inputs, content, uses = json.loads(file.read_text())
            if theirs == family and content == context.digests.sources(context.folder, inputs)[0]:
                yield {name: Use(*use) for name, use in uses.items()}


def _refuse(causes: Mapping[str, str], directive: Directive) -> None:
    unlisted = {
        short_name(name): cause
        for name, cause in causes.items()
        if not is_listed(name, directive.safe_to_copy)
    }
    if unlisted:
        *first, last = (f"families.{directive.family}: `{n}` {c}" for n, c in unlisted.items())
        raise KernshardError(
            *first,
            f"{last}\n"
            "  Keep the family in one shard, with a `shard-size` that holds all its keys; they\n"
            "  then need the same images. If copies do no harm, say so in the family:\n"
            f"    safe-to-copy = {json.dumps([*directive.safe_to_copy, *unlisted])}\n"
            "  A variable of the host is one for the program if it is `inline`, or a `static` of\n"
            "  a function that is not static itself.",
        )
