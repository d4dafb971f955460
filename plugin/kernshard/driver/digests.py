"""Digests of the files and programs that steps read."""

import hashlib
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

_LIBRARY = re.compile(r"=> (/.*) \(0x", re.M)
# A security update of the C library must not cost every stored step.
_C_LIBRARY = re.compile(r".*/lib(?:c|m|dl|rt|pthread)[.-][^/]*")
# What such a line brings in is in the preprocessed text, and generated headers have such lines.
_INCLUDE_BY_PATH = re.compile(rb'\n#include "/[^"\n]*"(?=\n)')


def digest_of(*values: object) -> str:
    """Of texts, numbers, and lists and tuples of them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def file_digest(file: Path | str) -> str:
    digest = hashlib.sha256()
    with Path(file).open("rb") as stream:
        while block := stream.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def within(folder: Path, names: Iterable[str]) -> list[str]:
    """Their full paths. A compile reads hundreds of files, for which pathlib is too slow."""
    start = f"{folder}/"
    return [name if name.startswith("/") else start + name for name in names]


def last_change_ns(files: Iterable[str]) -> float:
    """By the time that no program can set back. A file that is gone has only just changed."""
    try:
        return max((os.stat(file).st_ctime_ns for file in files), default=0)  # noqa: PTH116 - quicker
    except OSError:
        return float("inf")


class Digests:
    """Reads a file once in a build, unless it changes."""

    def __init__(self) -> None:
        self._sources: dict[tuple[object, ...], str] = {}
        self._programs: dict[tuple[object, ...], str] = {}
        self._one_at_a_time = threading.RLock()

    def sources(self, folder: Path, names: Iterable[str]) -> str:
        return digest_of("".join(map(self.source, within(folder, names))))

    def source(self, file: str) -> str:
        """Of a source file or a header. It is a dash if there is none."""
        try:
            if (state := _state(file)) not in self._sources:
                text = _INCLUDE_BY_PATH.sub(b"\n#include", Path(file).read_bytes())
                self._sources[state] = hashlib.sha256(text).hexdigest()
        except OSError:
            return "-"
        return self._sources[state]

    def data(self, file: Path | str) -> str:
        """Of a file that belongs to a tool."""
        with self._one_at_a_time:
            if (state := _state(file)) not in self._programs:
                self._programs[state] = file_digest(file)
        return self._programs[state]

    def program(self, name: str, folder: Path, env: Mapping[str, str]) -> str:
        """Of the program that `name` starts, and of the libraries that it loads."""
        path = folder / name if "/" in name else shutil.which(name, path=env.get("PATH"))
        state = (*_state(path or name), env.get("LD_LIBRARY_PATH"))
        with self._one_at_a_time:
            if state not in self._programs:
                files = [path or name, *_libraries(Path(path or name), env)]
                self._programs[state] = digest_of(*map(self.data, files))
        return self._programs[state]


def _state(file: Path | str) -> tuple[object, ...]:
    status = os.stat(file)  # noqa: PTH116 - pathlib takes longer than the call
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _libraries(program: Path, env: Mapping[str, str]) -> list[str]:
    """The loader lists them in place of running the program. A static one prints its version."""
    tracing = {**env, "LD_TRACE_LOADED_OBJECTS": "1"}
    done = subprocess.run(
        [program, "--version"], env=tracing, stdin=subprocess.DEVNULL, capture_output=True
    )
    found = _LIBRARY.findall(os.fsdecode(done.stdout))
    return [library for library in found if not _C_LIBRARY.fullmatch(library)]
