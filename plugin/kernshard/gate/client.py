"""Runs one command of a build when the gate allows it, and tells the gate how it went.

This starts for every file, so it loads only modules that are built in: not even `os`.
Usage: client.py KIND SOURCE OUTPUT LIBRARY [COMMAND...]
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import marshal
import posix
import sys

ADDRESS = "_KERNSHARD_GATE"
HEADER = 4
CANCEL = "cancel"

# How the tools say that they, or a program that they ran, died for lack of memory.
_STARVED = rb"""(?mx)^(?:
    [\w.+/-]+:\ (?:fatal\ |internal\ compiler\ )?error:
      \ (?:Killed|unable\ to\ execute\ command:\ Killed|\S+\ terminated\ with\ signal\ 9)
  | nvcc\ error\ *:\ .*(?:signal\ 9|status\ 0x89)
  | (?:sh:\ .*)?Killed$
  | \w+:\ out\ of\ memory\ allocating
  | virtual\ memory\ exhausted
  | (?:LLVM\ ERROR|Catastrophic\ error):\ out\ of\ memory
  | ptxas\ fatal\ *:\ Memory\ allocation\ failure
)"""
_group = 0


def send(connection: _socket.socket, message: object) -> None:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    connection.sendall(len(data).to_bytes(HEADER, "big") + data, _socket.MSG_NOSIGNAL)


def receive(connection: _socket.socket) -> object:
    """The next message. Raises EOFError if the other side has gone."""
    size = int.from_bytes(connection.recv(HEADER, _socket.MSG_WAITALL), "big")
    return marshal.loads(connection.recv(size, _socket.MSG_WAITALL) if size else b"")


def kill_group(group: int) -> None:
    """Killing nvcc alone would leave cicc running."""
    try:  # noqa: SIM105 - contextlib takes longer to import than this whole file
        posix.killpg(group, _signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _give_up(signal: int = _signal.SIGTERM, _frame: object = None) -> None:
    if _group:
        kill_group(_group)
    posix._exit(128 + signal)


def _lose_gate() -> None:
    try:
        posix.write(2, b"error: the build's gate has ended; run the build again\n")
    finally:
        _give_up()


def _watch(connection: _socket.socket) -> None:
    """The gate says nothing while a command runs, so this returns early only if the gate dies."""
    try:
        if connection.recv(1, _socket.MSG_PEEK):
            return
    except OSError:
        pass
    _lose_gate()


def _nameless_file(folder: str) -> int:
    """memfd_create would do, but conda's Pythons are built without it."""
    path = f"{folder}/output-{posix.getpid()}"
    descriptor = posix.open(path, posix.O_RDWR | posix.O_CREAT | posix.O_TRUNC, 0o600)
    posix.unlink(path)
    return descriptor


def _contents(descriptor: int) -> bytes:
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read()


def _run(
    connection: _socket.socket, command: list[str], extra: dict[bytes, bytes], scratch: str
) -> tuple[int, bytes, bytes]:
    """The output is held back, since that of a run which is repeated must not show."""
    global _group
    out, err, ccache_log = (_nameless_file(scratch) for _ in range(3))
    env = {b"CCACHE_STATSLOG": b"/proc/%d/fd/%d" % (posix.getpid(), ccache_log)}
    env |= posix.environ | extra
    _group = posix.posix_spawnp(
        command[0],
        command,
        env,
        file_actions=[(posix.POSIX_SPAWN_DUP2, out, 1), (posix.POSIX_SPAWN_DUP2, err, 2)],
        setpgroup=0,
        setsigdef=(_signal.SIGPIPE, _signal.SIGXFSZ),
    )
    send(connection, ("started", _group))
    _thread.start_new_thread(_watch, (connection,))
    _, wait_status, usage = posix.wait4(_group, 0)
    kill_group(_group)
    _group = 0

    status = posix.waitstatus_to_exitcode(wait_status)
    status = status if status >= 0 else 128 - status
    errors = _contents(err)
    starved = status == 128 + _signal.SIGKILL
    if status and not starved:
        import re

        starved = bool(re.search(_STARVED, errors))
    cached = b"_cache_hit" in _contents(ccache_log)
    cpu = usage.ru_utime + usage.ru_stime
    send(connection, ("ended", status, starved, cached, cpu, usage.ru_maxrss * 1024))
    return status, _contents(out), errors


def main() -> int:
    for signal in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(signal, _give_up)
    kind, source, output, library, *command = sys.argv[1:]
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    # A build that this command starts must not wait for the place that the command holds.
    connection.connect(b"\0" + posix.environ.pop(ADDRESS.encode()))
    send(connection, ("request", kind, source, output, library, posix.getcwd(), command))

    status, out, err = 0, b"", b""
    while isinstance(order := receive(connection), tuple):
        if kind == "custom":  # the shell goes on to run it, and the gate watches the shell
            send(connection, ("started", posix.getppid()))
            break
        status, out, err = _run(connection, order[0] or command, order[1], order[2])
    if order == CANCEL:
        # Ninja prints no second failure for a command that dies of a signal, shell and all.
        _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
        has_own_group = posix.getpgrp() in (posix.getpid(), posix.getppid())
        posix.kill(0 if has_own_group else posix.getpid(), _signal.SIGTERM)
    for stream, text in ((sys.stdout.buffer, out), (sys.stderr.buffer, err)):
        stream.write(text)
        stream.flush()
    return status


def run() -> None:
    try:
        posix._exit(main())  # without the time that it takes to tidy up the interpreter
    except (EOFError, ConnectionError):
        _lose_gate()
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    run()
