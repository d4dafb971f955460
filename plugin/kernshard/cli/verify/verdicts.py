"""Compares a kernel built through a tier with the same kernel built for its target."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from kernshard.cli.lab.code import KEEP_CODE, Code, read_code
from kernshard.cli.lab.compiler import Trial
from kernshard.cli.verify.machine_code import Cuobjdump, plain, sections
from kernshard.core.arch import Arch, Image, Target
from kernshard.shards.plan import Shard
from kernshard.spec import Label

OPTIONS = (*KEEP_CODE, "-Xptxas=-v")
VERDICTS = ("identical", "constants only", "different")
_CONSTANT = re.compile(r"-?0x[0-9a-f]+|(?<![\w.])[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|INF|QNAN)\b")
_WRITES = re.compile(r"\b(?:STG?|REDG?|ATOMG?|SUST|SURED|SUATOM|UTMASTG|UTMAREDG|UBLKCP|UBLKRED)\b")


@dataclass(frozen=True)
class Kernel:
    """What matters of one kernel in one cubin."""

    digest: str
    shape_digest: str
    """With the constants left out."""
    writes: bool
    calls: bool
    traps: bool
    has_mma: bool
    registers: int
    spill_bytes: int
    shared_bytes: int = 0
    """Of static shared memory, whose size need not show in any instruction."""


@dataclass(frozen=True)
class Build:
    codes: list[Code]
    kernels: dict[tuple[str, str], Kernel]


@dataclass(frozen=True)
class Finding:
    family: str
    key: dict[str, Label]
    kernel: str
    tier: str
    image: str
    verdict: str
    registers: int
    native_registers: int
    spill_bytes: int
    native_spill_bytes: int
    fault: str | None


def read_build(trial: Trial, cuobjdump: Cuobjdump) -> Build:
    reports = {}
    for heading, text in sections(trial.messages, r"Compiling entry function ('\S+' for '\w+')"):
        name, image = re.findall(r"'(\S+)'", heading)
        reports[plain(image), name] = text

    def number(pattern: str, place: tuple[str, str]) -> int:
        found = re.search(pattern, reports.get(place, ""))
        return int(found[1]) if found else 0

    kernels = {}
    for place, instructions in cuobjdump.instructions(trial.folder / "trial.fatbin").items():
        text = "\n".join(instructions)
        kernels[place] = Kernel(
            digest=hashlib.sha256(text.encode()).hexdigest(),
            shape_digest=hashlib.sha256(_CONSTANT.sub("#", text).encode()).hexdigest(),
            writes=bool(_WRITES.search(text)),
            calls="CALL" in text,
            traps="BPT.TRAP" in text,
            has_mma=bool(re.search(r"MMA\.\d|UTC\w*MMA", text)),
            registers=number(r"Used (\d+) registers", place),
            spill_bytes=number(r"(\d+) bytes spill stores", place),
            shared_bytes=number(r"(\d+) bytes smem", place),
        )
    return Build(read_code(trial), kernels)


def native_arch(image: Image, targets: Sequence[Target]) -> Arch:
    """What the image would be compiled for without tiers: a plain tier drops a target's suffix."""
    same = [target.arch for target in targets if target.arch.number == image.code.number]
    is_own = image.is_ptx or image.code.suffix or image.code in same
    return image.code if is_own or not same else same[0]


def judge(
    shard: Shard, tiered: Build, native: Build, targets: Sequence[Target]
) -> Iterator[Finding]:
    """Kernels are paired in the order that the host code reaches them, as names may differ."""
    cubins = [image for image in shard.images if not image.is_ptx]
    for member, code, native_code in zip(
        shard.instantiations, tiered.codes, native.codes, strict=True
    ):
        for image in cubins:
            arch = native_arch(image, targets)
            data = code.ptx[str(image.tier)].data_digests
            native_data = native_code.ptx[str(arch)].data_digests
            for name, native_name in zip_longest(code.kernels, native_code.kernels, fillvalue=""):
                ours = tiered.kernels.get((plain(str(image)), name), _MISSING)
                theirs = native.kernels.get((plain(f"sm_{arch}"), native_name), _MISSING)
                fault = _fault(ours, theirs)
                # A project with its own dispatch may build kernels that it never launches there.
                if shard.family.exports and fault == _fault(theirs, theirs):
                    fault = None
                if code.host_digest != native_code.host_digest:
                    fault = fault or "the host code depends on the tiers (__CUDA_ARCH_LIST__)"
                yield Finding(
                    shard.family.name,
                    shard.family.labels(member.keys[0]),
                    name or native_name,
                    str(image.tier),
                    str(image),
                    _verdict(ours, theirs, data.get(name) == native_data.get(native_name)),
                    ours.registers,
                    theirs.registers,
                    ours.spill_bytes,
                    theirs.spill_bytes,
                    fault,
                )


_MISSING = Kernel("", "", False, False, False, False, 0, 0)


def _verdict(ours: Kernel, theirs: Kernel, same_data: bool) -> str:
    if (ours.digest, ours.shared_bytes) == (theirs.digest, theirs.shared_bytes) and same_data:
        return "identical"
    return "constants only" if ours.shape_digest == theirs.shape_digest else "different"


def _fault(ours: Kernel, theirs: Kernel) -> str | None:
    if ours is _MISSING:
        return "the kernel is missing"
    if not ours.writes and ours.traps:
        return "the kernel only traps"
    if not ours.writes and (theirs.writes or not ours.calls):
        return "the kernel is empty: it writes nothing"
    if theirs.has_mma and not ours.has_mma:
        return "the kernel has lost its MMA instructions"
    return None
