"""How much memory and time a job will need."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.units import GIB, MIB
from kernshard.gate.work import Work

_FIRST_GUESS_CUDA = 2 * GIB
_FIRST_GUESS_OTHER = 512 * MIB
_MARGIN = 1.02
# High enough to be careful, and low enough that a few giants do not hold back all the rest.
_QUANTILE = 0.8
# A family that takes less than this share of its planned time makes way for the others.
_OVERRATED = 0.1


class Measured(msgspec.Struct, array_like=True):
    seconds: float
    bytes_per_thread: int


class Estimator:
    """Uses earlier builds, then similar jobs of this build and the costs file, then a guess."""

    def __init__(self, history_file: Path) -> None:
        self._file = history_file
        self._history = read_cached(history_file, dict[str, Measured], {})
        # In bytes, or for shards with a prediction, as a share of that.
        self._peaks: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
        self._paces: dict[str, float] = {}

    def seconds(self, work: Work) -> float | None:
        """None leaves the job where the build tool has put it."""
        if measured := self._history.get(work.identity):
            return measured.seconds
        if work.shard and (pace := self._paces.get(work.shard.family, 1.0)) < _OVERRATED:
            return work.shard.predicted_seconds * pace
        return None

    def thread_bytes(self, work: Work, growing: Iterable[tuple[Work, int]]) -> int:
        """`growing` holds the running jobs, with what each of their threads has needed so far."""
        if measured := self._history.get(work.identity):
            return int(measured.bytes_per_thread * _MARGIN)
        kin, predicted = _kin(work), _predicted_bytes(work)
        if peaks := self._peaks[kin]:
            return int(peaks[int(len(peaks) * _QUANTILE)] * (predicted or 1) * _MARGIN)
        if predicted:
            return predicted
        guess = _FIRST_GUESS_CUDA if work.is_cuda else _FIRST_GUESS_OTHER
        return max([guess, *(size for other, size in growing if _kin(other) == kin)])

    def learn(self, work: Work, seconds: float, thread_bytes: int) -> None:
        self._history[work.identity] = Measured(round(seconds, 3), thread_bytes)
        if work.shard:
            pace = seconds / (work.shard.predicted_seconds or 1.0)
            self._paces[work.shard.family] = max(pace, self._paces.get(work.shard.family, 0.0))
        bisect.insort(self._peaks[_kin(work)], thread_bytes / (_predicted_bytes(work) or 1))

    def save(self) -> None:
        with suppress(OSError):  # the next build can do without it
            write_if_changed(self._file, msgspec.json.encode(self._history))


def _kin(work: Work) -> tuple[str, str, bool]:
    """Jobs that are likely to need as much as each other, or to be misjudged as much."""
    group = work.shard.family if work.shard else str(work.is_cuda)
    return (work.kind, group, bool(_predicted_bytes(work)))


def _predicted_bytes(work: Work) -> int | None:
    return work.shard.predicted_bytes if work.shard else None
