"""Finds the gate of a build that the backend did not start, or starts one, and then asks it.

Usage: attach.py PROJECT BUILD_DIR KIND SOURCE OUTPUT LIBRARY COMMAND...
Like the client, this starts for every file and loads little.
"""

import fcntl
import posix
import sys

_TOOLS = {b"ninja", b"ninja-build", b"samu", b"make", b"gmake"}
_SHELLS = {b"sh", b"dash", b"bash"}


def write_script(project: str, build_dir: str) -> None:
    """What CMake puts in front of each command."""
    import os
    import shlex
    from pathlib import Path

    from kernshard.core.files import write_if_changed

    command = shlex.join([sys.executable, "-I", "-S", __file__, project, build_dir])
    text = os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n')
    # Whole or not at all: an empty script would let every command succeed.
    write_if_changed(Path(build_dir, "kernshard/gate"), text, executable=True)


def _build_tool() -> tuple[int, bytes] | None:
    """The process and start time of the Ninja, or the outermost Make, that runs this command."""
    tool, process = None, posix.getppid()
    while process:
        try:
            with open(f"/proc/{process}/stat", "rb") as file:  # noqa: PTH123 - pathlib is slow to load
                name, _, rest = file.read().partition(b"(")[2].rpartition(b")")
        except OSError:  # another user's
            break
        fields = rest.split()
        if name in _TOOLS:
            tool = process, fields[19]
            if b"make" not in name:
                break
        elif tool and name not in _SHELLS:
            break
        process = int(fields[1])
    return tool


def _start(project: str, build_dir: str, tool: int) -> bytes:
    """The new gate's address. It has no stream of the build's, which the tool would wait for."""
    import subprocess

    command = [sys.executable, "-m", "kernshard", "_gate", project, build_dir, str(tool)]
    gate = subprocess.Popen(
        command,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert gate.stdout
    for line in gate.stdout:
        if line.startswith(b"kernshard-"):
            return bytes(line.strip())
        sys.stderr.buffer.write(line)
    sys.exit("error: the gate did not start\n  -DKERNSHARD_GATE=OFF builds without it.")


def main() -> None:
    project, build_dir = sys.argv[1:3]
    del sys.argv[1:3]
    tool = _build_tool()
    if tool is None:  # someone is running the command by hand
        import os

        os.execvp(sys.argv[5], sys.argv[5:])
    owner = b"%d %s " % tool
    descriptor = posix.open(
        f"{build_dir}/kernshard/gate.address", posix.O_RDWR | posix.O_CREAT, 0o600
    )
    with open(descriptor, "r+b") as file:  # noqa: PTH123
        fcntl.flock(file, fcntl.LOCK_EX)
        known = file.read()
        if not known.startswith(owner):
            known = owner + _start(project, build_dir, tool[0])
            file.seek(0)
            file.truncate()
            file.write(known)

    sys.path.append(__file__.rsplit("/", 4)[0])
    from kernshard.gate import client

    posix.environ[client.ADDRESS.encode()] = known.removeprefix(owner)
    client.run()


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"error: the gate could not start: {error}")
