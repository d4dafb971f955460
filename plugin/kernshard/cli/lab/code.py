"""The host and device code that each instantiation of a trial leads to."""

import re
from dataclasses import dataclass

from kernshard.cli.lab.blocks import Blocks, read_assembly, read_ptx
from kernshard.cli.lab.compiler import TABLE, Trial
from kernshard.core.errors import KernshardError
from kernshard.driver.shard.names import portable

KEEP_CODE = ("--keep", "--keep-dir={}", "-Xcompiler=-S")
"""With these options a trial's output is host assembly, and its folder holds the PTX."""
# What other files can call, and what runs at start-up apart from the registering of kernels.
_ENTRANCE = re.compile(r"^\s*\.(?:globl|weak)\s+(\S+)|^(_GLOBAL__sub_I\S+):", re.M)
_NAME_PART = re.compile(r'^\s*\.(?:ascii|asciz|string)\s+"([\w$]*)"', re.M)  # long ones are split


@dataclass(frozen=True)
class Ptx:
    """An instantiation's device code for one tier."""

    digest: str
    data_digests: dict[str, str]
    """Of the variables and constants that each kernel uses."""
    size: int


@dataclass(frozen=True)
class Code:
    host_digest: str
    kernels: list[str]
    ptx: dict[str, Ptx]
    """By tier."""


def read_code(trial: Trial) -> list[Code]:
    """One entry for each instantiation."""
    assembly = trial.output.read_text(errors="replace")
    host = read_assembly(assembly)
    tiers = {}
    for file in trial.folder.glob("*.ptx"):
        text = file.read_text(errors="replace")
        if target := re.search(r"^\.target sm_(\w+)", text, re.M):
            tiers[target[1]] = read_ptx(text)
    entries = {n for blocks in tiers.values() for n, t in blocks.texts.items() if ".entry " in t}
    if trial.group.family.exports:  # one instantiation, which is all that the file holds
        kernels = sorted(entries, key=portable)
        roots = sorted(filter(None, map("".join, _ENTRANCE.findall(assembly))), key=portable)
        ptx = {tier: _ptx(blocks, kernels) for tier, blocks in tiers.items()}
        return [Code(host.digest(host.reachable(roots)), kernels, ptx)]

    kernel_of = _registered_kernels(host)
    if unknown := entries - set(kernel_of.values()):
        raise KernshardError(
            f"{trial.group.family.name}: cannot tell which host code launches {min(unknown)}\n"
            "  tune and verify read the assembly of GCC, without -flto."
        )

    table = host.texts[TABLE].splitlines()[: len(trial.group.instantiations)]
    reached = [host.reachable(host.uses(entry)) for entry in table]
    launched = [[kernel_of[name] for name in names if name in kernel_of] for names in reached]
    # A function that names no kernel may still get at one, through a registry for example.
    unclaimed = sorted(entries.difference(*launched) - {n for n in entries if TABLE in n})
    return [
        Code(
            host.digest(names),
            kernels or unclaimed,
            {tier: _ptx(blocks, kernels or unclaimed) for tier, blocks in tiers.items()},
        )
        for names, kernels in zip(reached, launched, strict=True)
    ]


def _ptx(blocks: Blocks, kernels: list[str]) -> Ptx:
    reached = blocks.reachable(kernels)
    data = {name for name in reached if not re.match(r"[^({]*\.(entry|func)\b", blocks.texts[name])}
    digests = {k: blocks.digest([n for n in blocks.reachable([k]) if n in data]) for k in kernels}
    size = sum(len(blocks.texts[name]) for name in reached)
    return Ptx(blocks.digest(reached), digests, size)


def _registered_kernels(host: Blocks) -> dict[str, str]:
    """Each kernel's name on the device, by its host stub: nvcc registers the two together."""
    kernels: dict[str, str] = {}
    for text in host.texts.values():
        for call in text.split("__cudaRegisterFunction")[:-1]:
            used = host.uses(call)
            strings = ("".join(_NAME_PART.findall(host.texts[name])) for name in used)
            names = list(filter(None, strings))
            stubs = [name for name in used if not name.startswith(".L")]
            if names and stubs:
                kernels |= dict.fromkeys(stubs, names[-1])
    return kernels
