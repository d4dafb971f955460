"""The thread that talks to the launchers."""

import os
import secrets
import selectors
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kernshard.gate.client import receive
from kernshard.gate.scheduler import Scheduler
from kernshard.gate.ticket import Ticket
from kernshard.gate.work import Describer

# Sampling costs CPU time, so it is quick only when memory is tight.
_RELAXED_SECONDS = 0.1
_TIGHT_SECONDS = 0.02
_POLL_SECONDS = 0.01


class Server:
    """Serves from entry to exit. When it stops, every command that is still running is killed."""

    def __init__(
        self,
        scheduler: Scheduler,
        describer: Describer,
        on_tick: Callable[[], None],
        is_wanted: Callable[[], bool],
    ) -> None:
        self.address = f"kernshard-{secrets.token_hex(16)}"
        self._scheduler = scheduler
        self._describer = describer
        self._on_tick = on_tick
        self._is_wanted = is_wanted
        self._tickets: dict[socket.socket, Ticket] = {}
        self._selector = selectors.DefaultSelector()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "Server":
        self._listener.bind("\0" + self.address)  # abstract: no file, and no limit on a path
        self._listener.listen(socket.SOMAXCONN)
        for source in (self._listener, self._woken):
            self._selector.register(source, selectors.EVENT_READ)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._wake.close()
        self._thread.join()

    def wait(self) -> None:
        """Until the build is no longer wanted."""
        self._thread.join()

    def _serve(self) -> None:
        scheduler, due = self._scheduler, 0.0
        try:
            while self._is_wanted():
                wait = _POLL_SECONDS if scheduler.must_poll else max(due - scheduler.now(), 0)
                for key, _ in self._selector.select(wait):
                    if key.fileobj is self._woken:
                        return
                    self._accept() if key.fileobj is self._listener else self._read(key.data)
                if scheduler.now() >= due:
                    scheduler.sample()
                    self._on_tick()
                    tight = 2 * scheduler.used > scheduler.capacity
                    due = scheduler.now() + (_TIGHT_SECONDS if tight else _RELAXED_SECONDS)
                scheduler.admit()
        finally:
            scheduler.sample()
            for ticket in list(scheduler.running):
                scheduler.lost(ticket)
            for key in list(self._selector.get_map().values()):
                key.fileobj.close()  # type: ignore[union-attr]
            self._selector.close()

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        if _peer(connection)[1] == os.getuid():
            self._selector.register(connection, selectors.EVENT_READ, connection)
        else:
            connection.close()

    def _read(self, connection: socket.socket) -> None:
        try:
            message: Any = receive(connection)
        except (EOFError, OSError):
            self._drop(connection)
            return
        if message[0] == "request":
            self._request(connection, message[1:])
        elif message[0] == "started":
            self._scheduler.started(self._tickets[connection], *message[1:])
        else:
            self._scheduler.ended(self._tickets[connection], *message[1:])

    def _request(self, connection: socket.socket, words: Any) -> None:
        order = _order(_peer(connection)[0])
        work = self._describer.describe(*words)
        self._tickets[connection] = self._scheduler.enqueue(work, connection, order)

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        connection.close()
        ticket = self._tickets.pop(connection, None)
        if ticket and not (ticket.work.kind == "custom" and ticket.group):
            self._scheduler.lost(ticket)


def _order(process: int) -> int:
    """The build tool starts commands in its order of preference, and so numbers them.

    Ninja makes each a process group. The shell's fork comes later, and in no order.
    """
    with suppress(ProcessLookupError):
        return (os.getpgid(process) << 32) + process
    return process


def _peer(connection: socket.socket) -> tuple[int, ...]:
    """The process, user and group at the other end."""
    layout = struct.Struct("iII")
    return layout.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size))
