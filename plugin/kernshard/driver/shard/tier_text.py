"""Asks the preprocessor whether a project's own code reads for a target as it does for its tier."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kernshard.core.arch import Arch
from kernshard.core.closure import closure
from kernshard.core.cpp import DIRECTIVE, without_comments
from kernshard.driver.command import Command, spelled
from kernshard.driver.digests import digest_of
from kernshard.driver.options import Role
from kernshard.driver.scan import marked_parts
from kernshard.driver.shard.aim import Pair, with_ptx_for
from kernshard.driver.shard.options import with_host_options
from kernshard.driver.shard.ownership import own_files
from kernshard.driver.shard.trials import Trials
from kernshard.driver.steps import StepError, together

_Lines = dict[str, dict[int, bytes]]
"""By file and line, with single spaces."""
_DEFINITION = re.compile(rb"\n#(?:define|undef) (\w+)(.*)")
_ONE_SHARDS_OWN = "-DKERNSHARD_ANCHOR="
_WORD = re.compile(rb"\w+|##")
_PASTING = b"##"  # which may spell any macro's name


class Difference(NamedTuple):
    tier: Arch
    file: str
    line: int


class _Verdict(NamedTuple):
    needed: dict[Arch, Difference]
    changing: set[bytes]
    """The macros that may expand differently from one architecture to the next."""


class _Reading(NamedTuple):
    lines: _Lines
    macros: set[tuple[bytes, bytes]]
    """Each definition's name, and the rest of its line."""


_verdicts: dict[str, _Verdict] = {}


async def needed_tiers(
    pairs: Iterable[Pair],
    command: Command,
    files: Sequence[Path],
    project: str,
    meant: list[str],
    trials: Trials,
) -> dict[Arch, Difference]:
    """Those to add, so that the project's own code reads for each target as for its tier.

    `files` hold the text that the command compiles, apart from headers. Files with the same
    directives read the same headers, so one verdict holds for all that name no macro which changes.
    """
    pairs, folder = sorted(pairs, key=lambda pair: pair[1]), trials.context.folder
    if not pairs:
        return {}
    codes = [without_comments(file.read_text(errors="replace")) for file in files]
    words = set(_WORD.findall("\n".join(codes).encode()))
    options = spelled(command.lacking(Role.SOURCE, Role.OUTPUT, Role.DEPFILE, Role.ARCHITECTURE))
    options = tuple(word for word in options if not word.startswith(_ONE_SHARDS_OWN))
    directives = [
        (file.parent, DIRECTIVE.findall(code)) for file, code in zip(files, codes, strict=True)
    ]
    key = digest_of(command.program, options, folder, directives, pairs, meant)
    if key in _verdicts and words.isdisjoint(_verdicts[key].changing):
        return _verdicts[key].needed

    async def read(arch: Arch, option: str) -> _Reading:
        text = await trials.preprocess(with_host_options(with_ptx_for(command, arch), option))
        lines = await asyncio.to_thread(_own_lines, text, folder, project, meant)
        return _Reading(lines, set(_DEFINITION.findall(text)))

    async def judge(option: str) -> tuple[_Verdict, bool]:
        """Also whether the project's code names a macro that changes."""
        archs = sorted({arch for pair in pairs for arch in pair})
        readings = await together(read(arch, option) for arch in archs)
        needed = _needed(pairs, {a: r.lines for a, r in zip(archs, readings, strict=True)})
        changing = await asyncio.to_thread(_changing, [reading.macros for reading in readings])
        code = (line for r in readings for own in r.lines.values() for line in own.values())
        return _Verdict(needed, changing), not changing.isdisjoint(_WORD.findall(b" ".join(code)))

    # Leaving macros unexpanded is four times as quick, and mostly shows that nothing differs.
    try:
        verdict, is_unsure = await judge("-fdirectives-only")
    except StepError:  # as under an old clang
        is_unsure = True
    if is_unsure or verdict.needed:
        verdict, _ = await judge("-dD")
    if words.isdisjoint(verdict.changing):
        _verdicts[key] = verdict
    return verdict.needed


def _needed(pairs: list[Pair], texts: dict[Arch, _Lines]) -> dict[Arch, Difference]:
    needed: dict[Arch, Difference] = {}
    for listed, arch in pairs:
        added = (
            new for new in needed if new.suffix in ("", arch.suffix) and new.serves(arch.number)
        )
        tier = max([listed, *added])
        if place := _first_difference(texts[tier], texts[arch]):
            needed[arch] = Difference(tier, *place)
    return needed


def _changing(macros: Sequence[set[tuple[bytes, bytes]]]) -> set[bytes]:
    """`macros` has each architecture's definitions."""
    every = set.union(*macros)
    users = defaultdict(list)
    for name, body in every:
        for word in _WORD.findall(body):
            users[word].append(name)
    differing = (name for name, _ in every - set.intersection(*macros))
    return closure([*differing, _PASTING], users)


def _own_lines(text: bytes, folder: Path, project: str, meant: list[str]) -> _Lines:
    parts = list(marked_parts(text))
    lines: _Lines = {
        name: defaultdict(bytes)
        for name in own_files({part[0]: part[1] for part in parts}, folder, project)
        if not any(f"/{os.path.normpath(name)}".endswith(f"/{file}") for file in meant)
    }
    for name, _, start, body in parts:
        if name in lines:
            code = without_comments(os.fsdecode(_DEFINITION.sub(b"\n", body)))
            for number, line in enumerate(os.fsencode(code).split(b"\n"), start - 1):
                if tokens := line.split():
                    lines[name][number] += b" ".join(tokens) + b" "
    return lines


def _first_difference(ours: _Lines, theirs: _Lines) -> tuple[str, int] | None:
    for name in {**ours, **theirs}:
        first, second = ours.get(name, {}), theirs.get(name, {})
        if _joined(first) != _joined(second):  # equal branches are no difference
            return name, min(n for n in {*first, *second} if first.get(n) != second.get(n))
    return None


def _joined(lines: dict[int, bytes]) -> bytes:
    return b"".join(lines.values()).replace(b" ", b"")
