"""What the preprocessor wrote: the files behind it, and digests of as much as can matter."""

import asyncio
import marshal
import sys
from dataclasses import dataclass
from enum import IntEnum

from kernshard.driver import scan
from kernshard.driver.digests import digest_of
from kernshard.driver.steps import QUERY, Context, Step

# One process scans for about this many cores. Past that, a large text is worth one of its own.
_FEW_JOBS = 4
_LARGE_BYTES = 1 << 21


class Reach(IntEnum):
    """How much of the text can show in what a tool makes of it."""

    TOKENS = 0
    LINES = 1
    """Also the lines, comments and macros behind the tokens, as in a warning."""
    PLACES = 2
    """Also the paths of the files, as in debug information."""


@dataclass(frozen=True)
class Text:
    digests: tuple[str, str, str]
    """By `Reach`."""
    names: tuple[str, ...]
    """Every name in a line marker, in the order in which they first appear."""
    files: dict[str, bool]
    """The files that were read, each with whether it is a system header."""
    least_reach: Reach
    is_complete: bool
    """False if a compiler will read more than this, or if a file was saved while it was read."""


async def read_text(name: str, context: Context, is_clang: bool) -> Text:
    file, folder = context.folder / name, context.folder
    if context.jobs > _FEW_JOBS and file.stat().st_size > _LARGE_BYTES:
        words = (sys.executable, "-I", "-S", scan.__file__, name)
        found = scan.Scan(*marshal.loads((await context.run_well(Step(QUERY, words))).out))
    else:
        found = await asyncio.to_thread(lambda: scan.scan(file.read_bytes()))
    sources, changed_ns = await asyncio.to_thread(context.digests.sources, folder, found.files)
    lines = digest_of(found.lines, sources)
    # clang names a lambda by its place, in __PRETTY_FUNCTION__ too.
    has_places = found.asks_for_place or (is_clang and found.asks_for_name)
    return Text(
        (found.tokens, lines, digest_of(lines, found.names, str(folder))),
        found.names,
        found.files,
        Reach.PLACES if has_places else Reach.TOKENS,
        found.is_complete and changed_ns < context.started_ns,
    )


def is_unchanged(text: Text, context: Context) -> bool:
    """Whether a compiler that read its files after the preprocessor has seen the same."""
    return context.digests.sources(context.folder, text.files)[1] < context.started_ns
