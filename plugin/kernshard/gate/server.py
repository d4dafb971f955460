"""The thread that serves a build's commands."""

import asyncio
import os
import secrets
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from kernshard.core.machine import spare_descriptors
from kernshard.gate.connection import Connection, Services

# Sampling costs CPU time, so it is quick only when memory is tight.
_RELAXED_SECONDS = 0.1
_TIGHT_SECONDS = 0.02
_SETTLING_SECONDS = 0.01


class Server:
    """Serves from entry to exit. When it stops, every step that is still running is killed.

    If its thread fails, the clients lose their connections and fail too, so the build cannot hang.
    """

    def __init__(
        self, services: Services, on_tick: Callable[[], None], is_wanted: Callable[[], bool]
    ) -> None:
        self.address = f"kernshard-{secrets.token_hex(16)}"
        self._services = services
        self._on_tick = on_tick
        self._is_wanted = is_wanted
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Server":
        self._listener.bind("\0" + self.address)  # abstract: no file, and no limit on a path
        self._listener.listen(socket.SOMAXCONN)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.close()
        self._thread.join()

    def wait(self) -> None:
        """Until the build is no longer wanted."""
        self._thread.join()

    def _run(self) -> None:
        with self._listener, self._stopped:
            self._listener.setblocking(False)
            self._stopped.setblocking(False)
            asyncio.run(self._serve())  # which ends by cancelling every connection

    async def _serve(self) -> None:
        stopped = asyncio.get_running_loop().sock_recv(self._stopped, 1)
        tasks = [asyncio.create_task(work) for work in (self._accept(), self._admit(), stopped)]
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()

    async def _admit(self) -> None:
        scheduler, changed, due = self._services.scheduler, asyncio.Event(), 0.0
        scheduler.on_change = changed.set
        while self._is_wanted():
            if scheduler.now() >= due:
                scheduler.sample()
                self._on_tick()
                is_tight = 2 * scheduler.used > scheduler.capacity
                due = scheduler.now() + (_TIGHT_SECONDS if is_tight else _RELAXED_SECONDS)
            changed.clear()
            scheduler.admit()
            pause = _SETTLING_SECONDS if scheduler.is_settling else due - scheduler.now()
            timer = asyncio.get_running_loop().call_later(pause, changed.set)
            await changed.wait()
            timer.cancel()

    async def _accept(self) -> None:
        """Clients beyond what the descriptors allow wait in the socket's own queue."""
        room = asyncio.Semaphore(max(spare_descriptors() // 2, 1))
        tasks = set()
        while await room.acquire():
            client, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            task = asyncio.create_task(self._serve_client(client))
            tasks.add(task)
            task.add_done_callback(tasks.discard)
            task.add_done_callback(lambda _: room.release())

    async def _serve_client(self, client: socket.socket) -> None:
        with client, suppress(EOFError, ConnectionError):
            process, user, _ = _peer(client)
            if user == os.getuid():
                reader, writer = await asyncio.open_unix_connection(sock=client)
                try:
                    await Connection(self._services, reader, writer).serve(_order(process))
                    writer.close()
                    await writer.wait_closed()
                finally:
                    writer.transport.abort()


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
