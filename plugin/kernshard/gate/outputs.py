"""What a finished compile read and wrote."""

import mmap
import struct
from collections import Counter
from pathlib import Path

from kernshard.driver.depfile import read_depfile
from kernshard.driver.digests import Digests, digest_of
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


def fingerprint(work: Work, digests: Digests) -> str | None:
    """Equal for equal inputs and options, wherever the files are."""
    depfile = work.command.depfile
    files = read_depfile(work.folder / depfile) if depfile else []
    return (
        digest_of(work.options, digests.sources_as_last_seen(work.folder, files))[:16]
        if files
        else None
    )
