"""Compiles the files of a packed shard as one, if they mean there what they mean apart.

They start with the same includes, and have no other directive but conditions. The preprocessor
shows whether a file declares something that a later one could see, and the object whether the
headers keep state for each file.
"""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Sequence

from kernshard.core.cpp import Statement, UnbalancedError, shortened, statements
from kernshard.driver.command import Command
from kernshard.driver.scan import marked_parts
from kernshard.driver.shard import inspection
from kernshard.driver.shard.options import with_words
from kernshard.driver.shard.state import short_name
from kernshard.driver.shard.trials import Compiled, Trials
from kernshard.driver.shard.uses import has_start_up_code
from kernshard.driver.steps import StepError

# With this a packed shard shows __COUNTER__ after its first file and after its last.
_PROBING = "-DKERNSHARD_PROBING"
_COUNT = re.compile(rb"\bkernshard_counter\s+(\d+)")
_SPECIALIZED_FUNCTION = re.compile(
    r"template ?< ?>(?!.*\b(?:class|struct|union|static|inline)\b).*\("
)


async def compile_packed(command: Command, files: Sequence[str], trials: Trials) -> Compiled | str:
    """The object, or why the files have to be compiled apart."""
    try:
        texts = await trials.every_text(with_words(command, _PROBING))
        if not texts:
            return "their command has to run whole"
        for text in texts:
            if reason := await asyncio.to_thread(why_apart, text, files):
                return reason
        compiled, shown = await inspection.compile_to_inspect(command, trials)
        uses = await inspection.uses_of(shown, "", command, trials)
    except StepError:
        return "they do not compile as one"
    for name, use in uses.items():
        if use.keys > 1 and (use.is_changed or use.is_filled):
            return f"each has its own `{short_name(name)}`"
    if has_start_up_code(shown.graph) and (
        names := await inspection.made_at_start_up(command, trials)
    ):
        return f"each makes its own `{short_name(names[0])}` at start-up"
    return compiled


def why_apart(text: bytes, files: Sequence[str]) -> str | None:
    """By the preprocessed text of their shard."""
    first, last = map(int, _COUNT.findall(text))
    if last != first + 1:
        return "they use __COUNTER__"
    bodies: dict[str, list[bytes]] = defaultdict(list)
    for name, _, _, body in marked_parts(text):
        if (file := os.path.normpath(name)) in files:
            bodies[file].append(body)

    owners: dict[tuple[object, ...], tuple[str, bool]] = {}
    for file, parts in bodies.items():
        code, name = b"".join(parts).decode(errors="replace"), file.rpartition("/")[2]
        if pragma := re.search(r"^\s*#.*", code, re.M):
            return f"other files could see `{shortened(pragma[0])}` of {name}"
        try:
            found = list(statements(code))
        except UnbalancedError:
            return f"the braces of {name} do not pair up"
        for statement in found:
            if not _adds_no_name(statement):
                return f"other files could see `{shortened(statement.head)}` of {name}"
            function = re.sub(r"^template(?:<>)?", "", statement.head.replace(" ", ""))
            owner, was_instantiated = owners.setdefault(
                (statement.scopes, function), (name, statement.is_instantiation)
            )
            if owner != name and (was_instantiated or statement.is_instantiation):
                return f"{owner} and {name} both have `{shortened(statement.head)}`"
    return None


def _adds_no_name(statement: Statement) -> bool:
    is_specialization = bool(_SPECIALIZED_FUNCTION.match(statement.head))
    return "" not in statement.scopes and (statement.is_instantiation or is_specialization)
