"""Gives an isolated build's packages the same paths every time.

pip, build and uv install the build requirements into a new temporary folder for each build. Its
name would reach every command line, so that nothing could be reused. The build runs instead in a
virtual environment of the workspace, which is made to hold exactly the same files.
"""

import csv
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import venv
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from kernshard.core.files import read_cached, write_whole

_ISOLATED = re.compile(r"/(?:(?:pip-)?build-env-[a-z0-9_]{8}|builds-v\d+/\.tmp\w+)/")
_SHEBANG = re.compile(rb"\A#!(?:.*python.*|/bin/sh\n'''exec' .*\n' ''')\n")


def isolated_sites() -> list[Path]:
    """The temporary site-packages folders of this process, the first in import order first."""
    entries = dict.fromkeys(sys.path)
    return [Path(e) for e in entries if e.endswith("/site-packages") and _ISOLATED.search(e)]


def mirror(sites: list[Path], folder: Path) -> None:
    """Make `folder` a virtual environment with the files of `sites`."""
    index_file = folder / "kernshard-index.json"
    index = read_cached(index_file, dict[str, tuple[str, int]], {})
    if not index or not (folder / "bin/python").exists():
        shutil.rmtree(folder, ignore_errors=True)
        index = {}
    venv.EnvBuilder(symlinks=True).create(folder)

    files = {name: entry for site in reversed(sites) for name, entry in _installed(site)}

    def present() -> dict[str, tuple[str, int]]:
        """What the index says if each copy is up to date, and has been neither cut nor removed."""
        return {name: (digest, _size(f"{folder}/{name}")) for name, (_, digest) in files.items()}

    wanted = present()
    if wanted == index:
        return
    index_file.unlink(missing_ok=True)  # if this is cut short, the next build starts again
    for name in index.keys() - wanted.keys():
        (folder / name).unlink(missing_ok=True)
    for gone in {Path(name).parent for name in index.keys() - wanted.keys()}:
        # An empty folder would still import, and an empty .dist-info would still be listed.
        shutil.rmtree(folder / gone / "__pycache__", ignore_errors=True)
        with suppress(OSError):
            os.removedirs(folder / gone)
    for name, (source, _) in files.items():
        if index.get(name) != wanted[name]:
            _place(Path(source), folder / name, folder / "bin/python")
    write_whole(index_file, msgspec.json.encode(present()))


def mirrored_environment(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """`env` with the mirror in the place of the temporary folders."""
    result = dict(env)
    for name, first in (("PATH", [str(folder / "bin")]), ("PYTHONPATH", [])):
        kept = [e for e in env.get(name, "").split(":") if e and not _ISOLATED.search(f"{e}/")]
        result[name] = ":".join([*first, *kept])
    if _ISOLATED.search(env.get("VIRTUAL_ENV", "") + "/"):
        result["VIRTUAL_ENV"] = str(folder)
    return result


def _installed(site: Path) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each file's path within an environment, with its source and its digest from RECORD."""
    inner = os.path.relpath(sysconfig.get_path("purelib", "posix_prefix", {"base": "/"}), "/")
    for record in site.glob("*.dist-info/RECORD"):
        for path, digest, *_ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
            name, source = os.path.normpath(f"{inner}/{path}"), f"{site}/{path}"
            if name.startswith(("..", "/")):
                continue
            if name.startswith("bin/"):
                with suppress(OSError), Path(source).open("rb") as script:
                    if _SHEBANG.match(script.peek()):  # RECORD's digest covers the temporary path
                        digest = hashlib.sha256(_SHEBANG.sub(b"", script.read())).hexdigest()
            yield name, (source, digest)


def _size(file: str) -> int:
    with suppress(FileNotFoundError):
        return os.stat(file).st_size  # noqa: PTH116 - pathlib takes longer than the call
    return -1


def _place(source: Path, copy: Path, python: Path) -> None:
    if not source.is_file():
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    if copy.parent == python.parent and _SHEBANG.match(content := source.read_bytes()):
        # Through the shell, as the path may have spaces.
        start = b"#!/bin/sh\n'''exec' \"$(dirname \"$0\")/python\" \"$0\" \"$@\"\n' '''\n"
        write_whole(copy, start + _SHEBANG.sub(b"", content), executable=True)
        return
    try:
        os.link(source, copy)
    except OSError:  # another file system
        shutil.copy2(source, copy)
