"""Stands in for one command of a build: hands it to the gate, and runs the steps that it is given.

This starts for every file, so it loads only modules that are built in: not even `os`.
Usage: client.py KIND SOURCE OUTPUT LIBRARY [COMMAND...]
       client.py any ADDRESS COMMAND...     for a compiler that `kernshard run` has intercepted
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import marshal
import posix
import sys

ADDRESS = "_KERNSHARD_GATE"
PASSED = "_KERNSHARD_PASSED"
"""Set for all that this starts, which `kernshard run` must not intercept again."""
PRELOADED = "kernshard-intercept"
"""Starts the name of the library with which it does that."""
HEADER = 4

_groups: set[int] = set()
_sending = _thread.allocate_lock()


def packed(*message: object) -> bytes:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    return len(data).to_bytes(HEADER, "big") + data


def _send(connection: _socket.socket, *message: object) -> None:
    with _sending:
        connection.sendall(packed(*message), _socket.MSG_NOSIGNAL)


def _receive(connection: _socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:  # being suspended cuts a read short
        if not (part := connection.recv(size - len(data))):
            raise EOFError
        data += part
    return data


def kill_group(group: int) -> None:
    """Killing nvcc alone would leave cicc running."""
    try:  # noqa: SIM105 - contextlib takes longer to import than this whole file
        posix.killpg(group, _signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _end(status: int, out: bytes = b"", err: bytes = b"") -> None:
    """Without the time that it takes to tidy up the interpreter."""
    try:
        for group in list(_groups):
            kill_group(group)
        for stream, text in ((sys.stdout.buffer, out), (sys.stderr.buffer, err)):
            stream.write(text)
            stream.flush()
    finally:
        posix._exit(status)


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


def _start(
    connection: _socket.socket,
    number: int,
    words: list[str],
    extra: dict[bytes, bytes],
    scratch: str,
) -> None:
    """The output is held back, since that of a run which is repeated must not show."""
    out, err, env = _nameless_file(scratch), _nameless_file(scratch), posix.environ | extra
    if b"PATH" in env:
        posix.putenv(b"PATH", env[b"PATH"])  # the search goes by this process's own
    try:
        group = posix.posix_spawnp(
            words[0],
            words,
            env,
            file_actions=[(posix.POSIX_SPAWN_DUP2, out, 1), (posix.POSIX_SPAWN_DUP2, err, 2)],
            setpgroup=0,
            setsigdef=(_signal.SIGPIPE, _signal.SIGXFSZ),
        )
    except OSError as error:
        message = f"error: {words[0]}: {error.strerror}\n".encode(errors="replace")
        _send(connection, "ended", number, 127, _contents(out), _contents(err) + message, 0.0, 0)
        return
    _groups.add(group)
    _send(connection, "started", number, group)

    def wait() -> None:
        try:
            _, wait_status, usage = posix.wait4(group, 0)
            kill_group(group)
            _groups.discard(group)
            status = posix.waitstatus_to_exitcode(wait_status)
            result = (status if status >= 0 else 128 - status, _contents(out), _contents(err))
            cpu = usage.ru_utime + usage.ru_stime
            _send(connection, "ended", number, *result, cpu, usage.ru_maxrss * 1024)
        except OSError:
            connection.shutdown(_socket.SHUT_RDWR)  # which the main thread notices

    _thread.start_new_thread(wait, ())


def _leave_interception() -> None:
    libraries = posix.environ.pop(b"LD_PRELOAD", b"").split(b":")
    if others := b":".join(name for name in libraries if PRELOADED.encode() not in name):
        posix.environ[b"LD_PRELOAD"] = others
    posix.environ[PASSED.encode()] = b"1"


def _become(words: list[str]) -> None:
    import os

    for signal in (_signal.SIGPIPE, _signal.SIGXFSZ):  # which Python ignores
        _signal.signal(signal, _signal.SIG_DFL)
    os.execvpe(words[0], words, posix.environ)


def main() -> None:
    for signal in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(signal, lambda number, _: _end(128 + number))
    kind, *arguments = sys.argv[1:]
    if kind == "any":
        posix.environ[ADDRESS.encode()] = arguments[0].encode()
        arguments[:1] = ["", "", ""]
    source, output, library, *words = arguments
    _leave_interception()
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    # A build that this command starts must not wait for the place that the command holds.
    connection.connect(b"\0" + posix.environ.pop(ADDRESS.encode()))
    _send(connection, kind, source, output, library, posix.getcwd(), words, posix.environ)

    while True:
        size = int.from_bytes(_receive(connection, HEADER), "big")
        match marshal.loads(_receive(connection, size)):
            case ("run", number, *_) if kind == "custom":
                # The shell goes on to run it, and the gate watches the shell.
                _send(connection, "started", number, posix.getppid())
                _end(0)
            case ("run", *step):
                _start(connection, *step)
            case ("end", *result):
                _end(*result)
            case ("pass",):
                _become(words)
            case ("cancel",):
                # Ninja prints no second failure for a command that dies of a signal, shell and all.
                _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
                has_own_group = posix.getpgrp() in (posix.getpid(), posix.getppid())
                posix.kill(0 if has_own_group else posix.getpid(), _signal.SIGTERM)


def run() -> None:
    try:
        main()
    except (EOFError, ConnectionError):
        _end(1, err=b"error: the build's gate has ended; run the build again\n")
    except OSError as error:
        _end(1, err=f"error: {error}\n".encode(errors="replace"))


if __name__ == "__main__":
    run()
