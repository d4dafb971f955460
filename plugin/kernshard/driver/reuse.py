"""Takes the result of some work from the store, or does the work and stores that."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.writing import write_whole
from kernshard.driver.digests import digest_of
from kernshard.driver.steps import Context, Result
from kernshard.driver.store import Store, spare_bytes
from kernshard.driver.text import Reach, Text

_VERSION = 1
"""Raise this when a key comes to mean something else."""
# What the tools read after preprocessing. Other variables show in a query's answer or in the text.
_VARIABLES = re.compile(
    r"GCC_(?:COMPARE_DEBUG|EXTRA_DIAGNOSTIC_OUTPUT)|EDG_\w+|LIBNVVM_\w+|NV_NVVM_\w+|NVVM\w+"
    r"|LLVM_OVERRIDE_PRODUCER|LD_PRELOAD"
)
_NOT_A_SETTING = "NVVMIR_LIBRARY_DIR"  # cicc's key has what is in that folder
_MESSAGE_VARIABLES = ("LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "GCC_COLORS", "GCC_URLS")
_NAME_BY_NUMBER = re.compile(rb"\0(\d+)\0")


@dataclass(frozen=True)
class Key:
    """All that some work reads."""

    fixed: object
    """Its tools, its arguments and its other files."""
    texts: Sequence[Text] = ()
    reach: Reach = Reach.TOKENS
    """How much of the texts its outputs show, whatever is in them."""
    paths: object = None
    """What else counts where paths reach the outputs."""

    @property
    def least_reach(self) -> Reach:
        return max([self.reach, *(text.least_reach for text in self.texts)])

    @property
    def names(self) -> list[bytes]:
        return [os.fsencode(name) for text in self.texts for name in text.names]

    def digest(self, reach: Reach, env: Mapping[str, str]) -> str:
        return digest_of(
            _VERSION,
            self.fixed,
            sorted((n, env[n]) for n in env if _VARIABLES.fullmatch(n) and n != _NOT_A_SETTING),
            [text.digests[reach] for text in self.texts],
            [env.get(name) for name in _MESSAGE_VARIABLES] if reach >= Reach.LINES else None,
            (self.paths, env.get("PWD")) if reach == Reach.PLACES else None,
        )


async def reused(
    context: Context,
    key: Key | None,
    outputs: Sequence[str],
    work: Callable[[], Awaitable[Result]],
    may_keep: Callable[[], bool] = lambda: True,
) -> Result:
    """`work` writes `outputs`, or raises. With no key it is just done."""
    store, files = context.store, [context.folder / name for name in outputs]
    if not store or not key or not all(text.is_complete for text in key.texts):
        return await work()
    if result := await asyncio.to_thread(_restore, store, key, files, context.env):
        context.reused += 1
        return result
    result = await work()
    await asyncio.to_thread(
        lambda: _keep(store, key, files, result, context) if may_keep() else None
    )
    return result


def _restore(store: Store, key: Key, files: list[Path], env: Mapping[str, str]) -> Result | None:
    for reach in sorted({key.least_reach, max(key.least_reach, Reach.LINES)}):
        if parts := store.get(key.digest(reach, env)):
            for file, content in zip(files, parts[2:], strict=True):
                write_whole(file, content)
            return Result(0, _with_paths(parts[0], key), _with_paths(parts[1], key))
    return None


def _keep(store: Store, key: Key, files: list[Path], result: Result, context: Context) -> None:
    """Messages are stored without their paths, and for these very lines."""
    # On a full disk a tool may have cut its output short, and said nothing.
    folder = files[0].parent if files else context.folder  # ptxas may only check a PTX file
    if spare_bytes(folder) < 0 or b"\0" in result.out + result.err:
        return
    messages = [_without_paths(text, key) for text in (result.out, result.err)]
    reach = max(key.least_reach, Reach.LINES if any(messages) else Reach.TOKENS)
    store.put(key.digest(reach, context.env), [*messages, *map(Path.read_bytes, files)])


def _without_paths(message: bytes, key: Key) -> bytes:
    numbers = {name: n for n, name in enumerate(key.names if message else []) if name in message}
    if not numbers:
        return message
    longest_first = b"|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))
    return re.sub(longest_first, lambda name: b"\0%d\0" % numbers[name[0]], message)


def _with_paths(message: bytes, key: Key) -> bytes:
    names = key.names if message else []
    return _NAME_BY_NUMBER.sub(lambda number: names[int(number[1])], message)
