"""What the link check needs to tell a family's instantiations from other symbols."""

import re
from collections.abc import Iterable
from pathlib import Path

from kernshard.shards.plan import FamilyPlan
from kernshard.spec import Family
from kernshard.spec.cpp import without_comments


def callable_names(entry: FamilyPlan) -> dict[str, object]:
    """`templates` are all that its code spells, and `pruned` the functions of pruned keys alone."""
    family = entry.family
    if not family.exports:
        return _dispatched_names(entry)
    built = {key for group in entry.groups for key in group.keys}
    texts: dict[bool, set[str]] = {True: set(), False: set()}
    headers = {family.folder / header for header in family.declarations + family.definitions}
    for key in family.all_keys():
        if family.sources:
            file = Path(family.sources.path(key[0]))
            texts[key in built].add(code := _code(file))
            # A file that instantiates through a macro names its template in its header.
            headers |= {file.parent / name for name in re.findall(r'include\s*"(.+?)"', code)}
        elif text := family.instantiation_if_any(key):
            texts[key in built].add(text)

    everything = [*texts[True], *texts[False], *(_code(h) for h in headers if h.is_file())]
    defined = r"(\w+)\s*\([^;{}]*\)[\s\w]*\{"
    return {
        "templates": sorted(_found(r"(\w+)\s*<", everything)),
        "pruned": sorted(_found(defined, texts[False]) - _found(defined, texts[True])),
        "advice": _advice(family, len(built)),
    }


def _dispatched_names(entry: FamilyPlan) -> dict[str, object]:
    """Taking a function's address compiles even if it is only declared."""
    texts = (member.text for group in entry.groups for member in group.instantiations)
    heads = {"".join(text.partition("<")[:2]) for text in texts}
    return {
        "templates": sorted(_found(r"\A[\s&\w:]*\b(\w+)\s*<", heads)),
        "pruned": sorted(_found(r"\A[\s&\w:]*\b(\w+)\s*\Z", heads)),
        "advice": f"The family {entry.family.name} needs its body: add the header that has it to "
        "`definitions`.",
    }


def _code(file: Path) -> str:
    return without_comments(file.read_text(errors="replace"))


def _found(pattern: str, texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in re.findall(pattern, text)}


def _advice(family: Family, built: int) -> str:
    return (
        f"The family {family.name} has {built} of its {family.key_count} keys{family.conditions} "
        "Build this one, or do not call it; `kernshard plan` shows what was pruned."
    )
