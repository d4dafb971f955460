"""Ends a build when the process that asked for it, such as pip, has been killed."""

import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Parent:
    """This process's parent at the time when this is made."""

    process: int = field(default_factory=os.getppid)

    def is_waiting(self, end_processes: Callable[[], None] = lambda: None) -> bool:
        """If not, this ends the build, since the gate's end would not stop its custom commands.

        The signal stops the main thread from starting more. It may be ignored, or come just before
        that thread begins to wait, so it is `end_processes` that makes sure of the rest.
        """
        if os.getppid() == self.process:
            return True
        main = threading.main_thread().ident
        if main and callable(signal.getsignal(signal.SIGTERM)):
            # Any thread may take a signal that is sent to the process, and the main one sleeps on.
            signal.pthread_kill(main, signal.SIGTERM)
        end_processes()
        return False
