"""Errors that a user can act on, and the one place that prints them."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MAKE_ROOM = (
    "Make room on that disk. `kernshard clean` empties the cache folder, KERNSHARD_CACHE_DIR\n"
    "  moves it, and TMPDIR moves temporary files."
)


class KernshardError(Exception):
    """One or more messages, each naming a place, a cause and a way out."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages


class Problems:
    """Collects mistakes, so that one run reports them all."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, place: str, message: str) -> None:
        self.messages.append(f"{place}: {message}")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Record an error of the block under `place`, and carry on after the block."""
        try:
            yield
        except KernshardError as error:
            for message in error.messages:
                self.add(place, message)

    def raise_any(self) -> None:
        if self.messages:
            raise KernshardError(*dict.fromkeys(self.messages))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any error that the block raises."""
    problems = Problems()
    with problems.at(place):
        yield
    problems.raise_any()


def choices(word: str, title: str, known: Iterable[str]) -> str:
    """A second line for a message about `word`: what is known, and the nearest spelling."""
    import difflib

    names = list(known)
    nearest = difflib.get_close_matches(word, names[:2000], n=1)
    shown = names if len(names) <= 40 else [*names[:40], "..."]
    listing = f"\n  {title}: {', '.join(shown) or 'none'}."
    return f"{listing} Did you mean {nearest[0]!r}?" if nearest else listing


def messages_of(error: KernshardError | OSError) -> tuple[str, ...]:
    if isinstance(error, KernshardError):
        return error.messages
    if not error.strerror:
        return (str(error),)
    place = f"{error.filename}: " if error.filename else ""
    way_out = f"\n  {MAKE_ROOM}" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    way_out += "\n  Raise `ulimit -n`, or lower `jobs`." if error.errno == errno.EMFILE else ""
    return (f"{place}{error.strerror}{way_out}",)


def exit_status(code: int) -> int:
    """For a child's return code, as a shell tells of a signal."""
    return code if code >= 0 else 128 - code


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn expected failures into messages on stderr and exit status 1."""
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except BrokenPipeError:  # as in `kernshard plan | head`
        os._exit(141)
    except (KernshardError, OSError) as error:
        for message in messages_of(error):
            print(f"error: {message}", file=sys.stderr)
        raise SystemExit(1) from None
