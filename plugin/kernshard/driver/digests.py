"""Digests of the files and programs that steps read."""

import hashlib
import math
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

_State = tuple[int, ...]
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


class Digests:
    """Reads a file once in a build, unless it changes."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[_State, str]] = {}
        self._programs: dict[tuple[object, ...], str] = {}
        self._reading_programs = threading.RLock()
        # Threads that each ask about a thousand files would spend their time waking each other.
        self._reading_sources = threading.Lock()

    def sources(self, folder: Path, names: Iterable[str]) -> tuple[str, float]:
        """A digest of source files and headers, and when the last of them changed.

        That is by the time that no program can set back. A missing file has only just changed.
        """
        with self._reading_sources:
            found = [self._source(file) for file in within(folder, names)]
        newest = max((state[-1] if state else math.inf for state, _ in found), default=0)
        return digest_of("".join(digest for _, digest in found)), newest

    def sources_as_last_seen(self, folder: Path, names: Iterable[str]) -> str:
        """Quicker, and good enough for all but a key."""
        files = within(folder, names)
        return digest_of("".join((self._sources.get(f) or self._source(f))[1] for f in files))

    def _source(self, file: str) -> tuple[_State, str]:
        try:
            if (state := _state(file)) != self._sources.get(file, [None])[0]:
                text = _INCLUDE_BY_PATH.sub(b"\n#include", Path(file).read_bytes())
                self._sources[file] = state, hashlib.sha256(text).hexdigest()
        except OSError:
            return (), "-"
        return self._sources[file]

    def data(self, file: Path | str) -> str:
        """Of a file that belongs to a tool."""
        with self._reading_programs:
            if (state := _state(file)) not in self._programs:
                self._programs[state] = file_digest(file)
        return self._programs[state]

    def program(self, name: str, folder: Path, env: Mapping[str, str]) -> str:
        """Of the program that `name` starts, and of the libraries that it loads."""
        path = folder / name if "/" in name else shutil.which(name, path=env.get("PATH"))
        state = (*_state(path or name), env.get("LD_LIBRARY_PATH"))
        with self._reading_programs:
            if state not in self._programs:
                files = [path or name, *_libraries(Path(path or name), env)]
                self._programs[state] = digest_of(*map(self.data, files))
        return self._programs[state]


def _state(file: Path | str) -> _State:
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
