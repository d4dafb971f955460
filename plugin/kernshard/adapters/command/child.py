"""Runs the user's command as if this process were not there."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NoReturn

from kernshard.core.errors import exit_status

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
# Looking takes time, and a long build has long compiles.
_FIRST_PAUSE, _LONGEST_PAUSE, _SLOWING = 0.05, 2.0, 1.03


@contextmanager
def signals_held() -> Iterator[None]:
    """For `run_child` to take. Enter this before any thread starts, so that none takes them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        yield
    finally:
        while signal.sigtimedwait(_AWAITED, 0):  # they were meant for a command that has ended
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def run_child(words: Sequence[str], env: Mapping[str, str], look: Callable[[int], None]) -> int:
    """Its return code, negative for a signal. `look` gets its process now and then.

    It has this process's streams, descriptors and process group.
    """
    unignored = (signal.SIGPIPE, signal.SIGXFSZ)  # by Python
    child = os.posix_spawnp(words[0], list(words), env, setsigmask=(), setsigdef=unignored)
    pause = _FIRST_PAUSE
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        taken = signal.sigtimedwait(_AWAITED, pause)
        if not taken:
            look(child)
            pause = min(pause * _SLOWING, _LONGEST_PAUSE)
        elif taken.si_signo in _PASSED_ON and taken.si_pid:  # the terminal's reach it anyway
            os.kill(child, taken.si_signo)


def end_like(code: int) -> NoReturn:
    """A shell's loop stops at Ctrl-C only if its command died of that signal."""
    if -code in _PASSED_ON:
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    raise SystemExit(exit_status(code))
