"""Compiles every key for each target on its own, to see where the code changes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from kernshard.cli.lab.code import KEEP_CODE, read_code
from kernshard.cli.lab.compiler import Lab, told_apart
from kernshard.core.arch import Arch, Image, Target
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.layouts import NO_TIERS
from kernshard.spec import Family, Key
from kernshard.spec.expression import cpp_text

# ptxas's time grows with the code, and cicc's a little more slowly.
_TIME_BY_SIZE = 0.9


@dataclass(frozen=True)
class Sample:
    host: str
    device: str
    size: int


Survey = dict[Key, dict[Arch, Sample]]


def as_cubins(targets: Sequence[Target]) -> list[Target]:
    """PTX alone would hide which GPU an image is meant for."""
    return [replace(target, real=True, virtual=False) for target in targets]


def survey(lab: Lab, family: Family, targets: Sequence[Target], jobs: int) -> Survey:
    """PTX is enough, so ptxas never runs."""
    plan = make_plan([family], as_cubins(targets), max(jobs // len(targets), 1), layout=NO_TIERS)
    trials = [
        replace(shard, images=(Image(image.tier, True, image.tier),))
        for shard in told_apart(plan.shards)
        for image in shard.images
    ]
    results = lab.run(f"{family.name}: comparing targets", trials, KEEP_CODE, read_code)
    found: Survey = defaultdict(dict)
    for trial, codes in zip(trials, results, strict=True):
        for member, code in zip(trial.instantiations, codes, strict=True):
            [ptx] = code.ptx.values()
            for key in member.keys:
                found[key][trial.images[0].tier] = Sample(code.host_digest, ptx.digest, ptx.size)
    return found


def label_weights(family: Family, found: Survey) -> dict[str, dict[str, float]]:
    """How much each label adds to an instantiation's cost, judged by the size of its PTX."""
    sizes = {key: fmean(s.size for s in samples.values()) + 1 for key, samples in found.items()}
    weights = {}
    for index, axis in enumerate(family.axes if sizes else ()):
        by_label = defaultdict(list)
        for key, size in sizes.items():
            by_label[cpp_text(key[index])].append(size)
        mean = fmean(sizes.values())
        ratios = {k: round((fmean(v) / mean) ** _TIME_BY_SIZE, 2) for k, v in by_label.items()}
        if any(abs(ratio - 1) > 0.05 for ratio in ratios.values()):
            weights[axis.name] = ratios
    return weights
