"""What a finished compile read and wrote."""

import hashlib
import mmap
import os
import struct
from collections import Counter
from pathlib import Path

from kernshard.core.files import content_digest
from kernshard.gate.work import Work

_FATBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00"
_IMAGE = struct.Struct("<HxxIQ12xI8xQ")  # kind, header size, payload size, architecture, flags
_SUFFIX_FLAGS = {1 << 20: "a", 1 << 21: "f"}


def image_bytes(file: Path) -> dict[str, int]:
    """The size of each cubin (`sm_80`) and PTX (`compute_80`) in an object file."""
    sizes: Counter[str] = Counter()
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        at = 0
        while (found := data.find(_FATBIN, at)) >= 0:
            start = found + len(_FATBIN)
            at = start + 8
            end = min(at + int.from_bytes(data[start:at], "little"), len(data) - _IMAGE.size)
            while at < end:
                kind, header, payload, number, flags = _IMAGE.unpack_from(data, at)
                suffix = "".join(letter for bit, letter in _SUFFIX_FLAGS.items() if flags & bit)
                sizes[f"{'compute' if kind == 1 else 'sm'}_{number}{suffix}"] += header + payload
                at += max(header + payload, 1)
    return dict(sizes)


def dependencies(work: Work) -> list[str]:
    """The files that the compiler listed in its depfile."""
    if "-MF" not in work.command[:-1]:
        return []
    try:
        text = os.fsdecode((work.folder / work.command[work.command.index("-MF") + 1]).read_bytes())
    except OSError:
        return []
    rule = text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    plain = rule.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$")
    folder = f"{work.folder}/"
    return [(w if w[0] == "/" else folder + w).replace("\0", " ") for w in plain.split()]


class Digests(dict[str, str]):
    """The digest of each file's content, read once in a build. A missing file's is empty."""

    def __missing__(self, name: str) -> str:
        try:
            digest = content_digest(Path(name))[:20]
        except OSError:
            digest = ""
        self[name] = digest
        return digest


def fingerprint(work: Work, files: list[str], digests: Digests) -> str | None:
    """Equal for equal inputs and options, wherever the files are."""
    if not files:
        return None
    options = [word for word in work.command if "/" not in word]
    contents = [digests[name] for name in files]
    return hashlib.sha256(os.fsencode(" ".join(options + contents))).hexdigest()[:16]
