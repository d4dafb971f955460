"""What the link check cannot learn from a family's objects: chiefly what its pruned keys define."""

import re
from collections.abc import Iterator
from pathlib import Path

from kernshard.core.cpp import Statement, UnbalancedError, statements, without_comments
from kernshard.core.cpp_names import Pattern, symbol_name
from kernshard.shards.plan import FamilyPlan
from kernshard.spec import Family

_MACRO_CALL = re.compile(r"(?!__)\w+ ?(?:\(|$)")
_OTHER_THAN_A_SYMBOL = re.compile(
    r"\b(?:static|inline|constexpr|__forceinline__|using|typedef)\b|^template ?<(?! ?>)"
)


def callable_names(entry: FamilyPlan) -> dict[str, object]:
    """`words` only spare the check the objects: a symbol with none of them is not looked into."""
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
    pruned = [_statements(text) for text in sorted(texts[False] - texts[True])]
    patterns = list(dict.fromkeys(pattern for found in pruned for pattern in _patterns(found)))
    words = {word for text in everything for word in re.findall(r"\b(\w+)\s*<", text)}
    return {
        "name": family.name,
        "exports": True,
        "words": sorted(words | {pattern.parts[-1] for pattern in patterns}),
        "pruned": patterns,
        "prunes_macros": any(
            not found or any(_MACRO_CALL.match(statement.head) for statement in found)
            for found in pruned
        ),
        "advice": _advice(family, len(built)),
    }


def _dispatched_names(entry: FamilyPlan) -> dict[str, object]:
    """Taking a function's address compiles even if it is only declared."""
    texts = (member.text for group in entry.groups for member in group.instantiations)
    heads = {text.partition("<")[0] for text in texts}
    return {
        "name": entry.family.name,
        "exports": False,
        "words": sorted({word for head in heads for word in re.findall(r"\w+", head)}),
        "advice": f"The family {entry.family.name} needs its body: add the header that has it to "
        "`definitions`.",
    }


def _code(file: Path) -> str:
    return without_comments(file.read_text(errors="replace"))


def _statements(text: str) -> list[Statement]:
    try:
        return list(statements(without_comments(text)))
    except UnbalancedError:
        return []


def _patterns(found: list[Statement]) -> Iterator[Pattern]:
    """Of the explicit instantiations, and the functions with a body, that others could link to."""
    for statement in found:
        head, is_template = statement.head, statement.head.startswith("template")
        is_function = statement.body is not None and "(" in head and "=" not in head.split("(")[0]
        if not (statement.is_instantiation or is_function) or "" in statement.scopes:
            continue
        if _OTHER_THAN_A_SYMBOL.search(head) or _MACRO_CALL.match(head):
            continue
        name = symbol_name(re.sub(r'^(?:template ?(?:< ?>)? ?)+|^extern ?" *"', "", head))
        has_c_linkage = not is_template and ("extern" in statement.scopes or '" "' in head)
        scopes = [] if has_c_linkage else [s for s in statement.scopes if s != "extern"]
        if name.parts:
            yield Pattern(
                (*re.findall(r"\w+", " ".join(scopes)), *name.parts),
                (name.arguments or ()) if is_template else name.arguments,
                is_class=bool(re.match(r"template (?:class|struct|union)\b[^(]*$", head)),
            )


def _advice(family: Family, built: int) -> str:
    return (
        f"The family {family.name} has {built} of its {family.key_count} keys{family.conditions} "
        "Build this one, do not call it, or link the library that has it; `kernshard plan` shows "
        "what was pruned."
    )
