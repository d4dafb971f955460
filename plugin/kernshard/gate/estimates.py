"""How much memory a step will need, and how much time a job."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.units import GIB, MIB
from kernshard.driver.steps import JOIN, PREPROCESS, QUERY, WHOLE, Step
from kernshard.gate.work import Work

T = TypeVar("T")
_Peers = tuple[str, str, str, bool]

_FIRST_GUESS_CICC = 2 * GIB
_FIRST_GUESS_SMALL = 64 * MIB
_FIRST_GUESS_OTHER = 512 * MIB
_SMALL_TOOLS = {QUERY, PREPROCESS, JOIN}
_MARGIN = 1.02
# High enough to be careful, and low enough that a few giants do not hold back all the rest.
_QUANTILE = 0.8
# A family that takes less than this share of its planned time makes way for the others.
_OVERRATED = 0.1
_MOST_REMEMBERED = 50_000


class History(msgspec.Struct):
    """The latest entries come last."""

    seconds: dict[str, float] = {}
    bytes: dict[str, int] = {}
    """For each of a step's cores."""


class Estimator:
    """Uses earlier builds, then similar steps of this build and the costs file, then a guess."""

    def __init__(self, history_file: Path) -> None:
        self._file = history_file
        self._history = read_cached(history_file, History, History())
        # In bytes, or for steps with a prediction, as a share of that.
        self._peaks: dict[_Peers, list[float]] = defaultdict(list)
        self._paces: dict[str, float] = {}

    def seconds(self, work: Work) -> float | None:
        """None leaves the job where the build tool has put it."""
        if measured := self._history.seconds.get(_timed_as(work)):
            return measured
        if work.shard and (pace := self._paces.get(work.shard.family, 1.0)) < _OVERRATED:
            return work.shard.predicted_seconds * pace
        return None

    def core_bytes(self, work: Work, step: Step, growing: Iterable[tuple[Work, Step, int]]) -> int:
        """`growing` holds the running steps, with what each of their cores has needed so far."""
        same, namesake = (self._history.bytes.get(name, 0) for name in _measured_as(work, step))
        if same:
            return int(same * _MARGIN)
        # What had this name before may have been far smaller, so it can only raise the estimate.
        return max(self._unmeasured(work, step, growing), int(namesake * _MARGIN))

    def _unmeasured(self, work: Work, step: Step, growing: Iterable[tuple[Work, Step, int]]) -> int:
        peers, predicted = _peers(work, step), _predicted_bytes(work, step)
        if peaks := self._peaks[peers]:
            return int(peaks[int(len(peaks) * _QUANTILE)] * (predicted or 1) * _MARGIN)
        if predicted:
            return predicted
        guess = _FIRST_GUESS_SMALL if step.tool in _SMALL_TOOLS else _FIRST_GUESS_OTHER
        seen = (size for other, its, size in growing if _peers(other, its) == peers)
        return max([_FIRST_GUESS_CICC if _runs_cicc(work, step) else guess, *seen])

    def learn_bytes(self, work: Work, step: Step, size: int) -> None:
        for name in _measured_as(work, step) if step.tool not in _SMALL_TOOLS else ():
            _remember(self._history.bytes, name, size)
        bisect.insort(self._peaks[_peers(work, step)], size / (_predicted_bytes(work, step) or 1))

    def learn_seconds(self, work: Work, seconds: float) -> None:
        _remember(self._history.seconds, _timed_as(work), round(seconds, 3))
        if work.shard:
            pace = seconds / (work.shard.predicted_seconds or 1.0)
            self._paces[work.shard.family] = max(pace, self._paces.get(work.shard.family, 0.0))

    def save(self) -> None:
        with suppress(OSError):  # the next build can do without it
            write_if_changed(self._file, msgspec.json.encode(self._history))


def _remember(table: dict[str, T], name: str, value: T) -> None:
    table.pop(name, None)
    table[name] = value
    if len(table) > _MOST_REMEMBERED:
        del table[next(iter(table))]


def _timed_as(work: Work) -> str:
    """A shard's name may come to stand for other keys. An edit leaves a file much as it was."""
    return work.content if work.shard else work.name


def _measured_as(work: Work, step: Step) -> tuple[str, str]:
    return f"{work.content} {step.tool} {step.arch}", f"{work.name} {step.tool} {step.arch}"


def _runs_cicc(work: Work, step: Step) -> bool:
    return step.tool == "cicc" or (step.tool == WHOLE and work.is_cuda)


def _peers(work: Work, step: Step) -> _Peers:
    """Steps that are likely to need as much as each other, or to be misjudged as much."""
    group = work.shard.family if work.shard else str(work.is_cuda)
    return (work.kind, step.tool, group, bool(_predicted_bytes(work, step)))


def _predicted_bytes(work: Work, step: Step) -> int | None:
    """The costs file has the peak of a whole compile, which is that of its largest step."""
    is_largest = _runs_cicc(work, step) if work.is_cuda else step.tool not in _SMALL_TOOLS
    return work.shard.predicted_bytes if work.shard and is_largest else None
