"""Architectures, targets and images, and the spellings that people use for them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from kernshard.core.errors import KernshardError

_NUMBER = r"(?:sm_?|compute_)?(?P<number>[1-9]\d{1,2}|[1-9]\d?\.\d)(?P<suffix>[af]?)"
_TIER = re.compile(_NUMBER, re.ASCII)
_TARGET = re.compile(_NUMBER + r"(?P<kind>-real|-virtual|\+ptx)?", re.ASCII)
_FIRST_WITH_SUFFIX = {"": 0, "a": 90, "f": 100}


@dataclass(frozen=True, order=True)
class Arch:
    """A compute capability: plain (`90`), family-specific (`100f`) or specific (`90a`)."""

    number: int
    suffix: str = ""

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}"

    @property
    def major(self) -> int:
        return self.number // 10

    def serves(self, number: int) -> bool:
        """Whether code written for this tier can be assembled for the GPU `number`."""
        if self.suffix == "a":
            return number == self.number
        return number >= self.number and (self.suffix == "" or number // 10 == self.major)


@dataclass(frozen=True, order=True)
class Target:
    """One entry of CMAKE_CUDA_ARCHITECTURES: machine code (`real`), PTX (`virtual`) or both."""

    arch: Arch
    real: bool = True
    virtual: bool = True

    def __str__(self) -> str:
        kind = "" if self.real and self.virtual else "-real" if self.real else "-virtual"
        return f"{self.arch}{kind}"


@dataclass(frozen=True, order=True)
class Image:
    """Code for one GPU in a fat binary: `tier` compiled to the cubin `code`, or kept as PTX."""

    tier: Arch
    is_ptx: bool
    code: Arch

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.code}"

    @property
    def gencode(self) -> str:
        return f"arch=compute_{self.tier},code={self}"


def gencode_flags(images: Iterable[Image]) -> list[str]:
    """One nvcc argument a tier, so that cicc runs once a tier and ptxas once a cubin."""
    return [
        f"-gencode=arch=compute_{tier},code=[{','.join(map(str, group))}]"
        for tier, group in groupby(sorted(images), key=lambda image: image.tier)
    ]


def format_targets(targets: Iterable[Target]) -> str:
    return ";".join(map(str, targets))


def torch_list(targets: Iterable[Target]) -> str:
    """PyTorch's nearest spelling: it has none for PTX alone, and older releases none for `f`."""
    words = (
        f"{t.arch.major}.{t.arch.number % 10}{t.arch.suffix.strip('f')}{'+PTX' * t.virtual}"
        for t in targets
    )
    return ";".join(dict.fromkeys(words))


def split_list(text: str) -> list[str]:
    """The words of a list of targets or tiers, without what a shell or Python put around them."""
    plain = "+".join(map(str.strip, unicodedata.normalize("NFKC", text).split("+")))
    return re.findall(r"""[^\s;,"'\u2018\u2019\u201c\u201d\\[\]()]+""", plain)


def parse_tier(word: str) -> Arch:
    match = _TIER.fullmatch(word.lower())
    if not match:
        raise KernshardError(f"{word!r} is not a tier\n  Write it like 80, 90a or 100f.")
    return _arch(match)


def parse_tiers(written: Sequence[object] | str | float) -> tuple[Arch, ...]:
    """From a list, a number, or a text of several."""
    listed = written if isinstance(written, list | tuple) else [written]
    return tuple(sorted({parse_tier(word) for entry in listed for word in split_list(str(entry))}))


def parse_targets(
    text: str, keywords: Mapping[str, Callable[[], Sequence[Target]]] | None = None
) -> tuple[Target, ...]:
    """Read CMake's or PyTorch's spelling into sorted targets, one an architecture.

    `keywords` says what words such as `native` stand for.
    """
    found: list[Target] = []
    for word in split_list(text):
        expand = (keywords or {}).get(word.lower())
        found.extend(expand() if expand else [_target(word)])
    real = {target.arch for target in found if target.real}
    virtual = {target.arch for target in found if target.virtual}
    return tuple(Target(arch, arch in real, arch in virtual) for arch in sorted(real | virtual))


def _target(word: str) -> Target:
    match = _TARGET.fullmatch(word.lower())
    if not match:
        raise KernshardError(
            f"{word!r} is not a CUDA architecture\n"
            "  Write numbers, as CMake does (80, 90a, 120-real) or as PyTorch does (8.6+PTX)."
        )
    kind = match["kind"]
    if kind is None and word.lower().startswith("compute"):
        kind = "-virtual"
    elif kind is None and "." in word:
        kind = "-real"  # PyTorch embeds PTX only on request
    return Target(_arch(match), real=kind != "-virtual", virtual=kind != "-real")


def _arch(match: re.Match[str]) -> Arch:
    arch = Arch(int(match["number"].replace(".", "")), match["suffix"])
    first = _FIRST_WITH_SUFFIX[arch.suffix]
    if arch.number < first:
        raise KernshardError(f"there is no {arch}: the suffix {arch.suffix!r} starts at {first}")
    return arch
