"""Finds the fewest tiers that leave a family's code as it is when built for each target."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernshard.cli.tune.survey import Sample, Survey, as_cubins
from kernshard.core.arch import Arch, Target
from kernshard.core.units import count, format_seconds
from kernshard.report.summary import Table
from kernshard.shards.plan import Plan, make_plan
from kernshard.shards.plan.layouts import NO_TIERS
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec import Family, Key
from kernshard.spec.costs import Costs
from kernshard.spec.expression import Expression, cpp_text

_WORTHWHILE = 0.98


@dataclass(frozen=True)
class Proposal:
    table: Table
    advice: str


@dataclass(frozen=True)
class _Option:
    tiers: tuple[Arch, ...]
    where: str
    seconds: float
    changes: str


def propose(
    family: Family, targets: Sequence[Target], jobs: int, costs: Costs, found: Survey
) -> Proposal:
    def option(tiers: Sequence[Arch], where: str = "") -> _Option:
        names = [*(axis.name for axis in family.axes), "tier", "target"]
        conditions = (*family.where, Expression(where, names)) if where else family.where
        trial = replace(family, tiers=tuple(tiers), where=conditions)
        seconds = _seconds(make_plan([trial], targets, jobs, costs))
        return _Option(trial.tiers, where, seconds, _changes(trial, targets, found))

    needs = {key: _needed(samples) for key, samples in found.items()}
    tiers = sorted(set().union(*needs.values()))
    best = option(tiers)
    if where := _key_by_key(family, needs, tiers):
        finer = option(tiers, where)
        if not finer.changes and finer.seconds < best.seconds * _WORTHWHILE:
            best = finer

    fewer = [[t for t in tiers if t != gone] for gone in tiers[1:]] if len(tiers) > 1 else []
    fewer += [tiers[:1]] if len(tiers) > 2 else []
    options = [
        ("in the spec", option(family.tiers)),
        ("proposed, key by key" if best.where else "proposed", best),
        *(("fewer", option(subset)) for subset in fewer),
    ]
    native = _seconds(make_plan([family], targets, jobs, costs, NO_TIERS))
    rows = [("none: each target on its own", format_seconds(native), "nothing")] + [
        (
            f"{', '.join(map(str, o.tiers)) or 'none'} ({role})",
            format_seconds(o.seconds),
            o.changes or "nothing",
        )
        for role, o in options
        if o.tiers
    ]
    title = f"{family.name}: tiers, on {count(jobs, 'job')}"
    return Proposal(Table(title, ("Tiers", "Predicted", "Changes"), rows), _advice(family, best))


def _seconds(plan: Plan) -> float:
    return shards_wall_time(plan.shards, plan.jobs)


def _reads_the_list(samples: dict[Arch, Sample]) -> bool:
    """Host code sees the whole list of tiers, so if it depends on that, none can be dropped."""
    return len({sample.host for sample in samples.values()}) > 1


def _needed(samples: dict[Arch, Sample]) -> set[Arch]:
    needed: list[Arch] = []
    for arch in sorted(samples):
        serving = [tier for tier in needed if not tier.suffix][-1:]
        same = serving and samples[serving[0]].device == samples[arch].device
        if arch.suffix or not same or _reads_the_list(samples):
            needed.append(arch)
    return set(needed)


def _key_by_key(family: Family, needs: dict[Key, set[Arch]], tiers: list[Arch]) -> str:
    """A `where` that keeps each tier to the labels, of one axis, whose keys need it."""
    clauses = []
    for number in sorted({tier.number for tier in tiers})[1:]:
        needing = [key for key, archs in needs.items() if any(a.number == number for a in archs)]
        candidates = []
        for index, axis in enumerate(family.axes):
            labels = {key[index] for key in needing}
            kept = sum(key[index] in labels for key in needs)
            words = [
                repr(v) if isinstance(v, str) else cpp_text(v) for v in axis.values if v in labels
            ]
            test = f"== {words[0]}" if len(words) == 1 else f"in [{', '.join(words)}]"
            candidates.append((kept, f"(tier != {number} or {axis.name} {test})"))
        if candidates and min(candidates)[0] < len(needs):
            clauses.append(min(candidates)[1])
    return " and ".join(clauses)


def _changes(family: Family, targets: Sequence[Target], found: Survey) -> str:
    """How `family` differs from the survey; empty if in nothing."""
    groups = make_plan([family], as_cubins(targets), 1).families[0].groups
    images = {key: group.images for group in groups for key in group.keys}
    changed: dict[Key, set[Arch]] = {}
    for key, samples in found.items():
        tier_of = {image.code: image.tier for image in images.get(key, ())}
        loses_tiers = _reads_the_list(samples) and set(tier_of.values()) != samples.keys()
        for arch, sample in samples.items():
            used = samples.get(tier_of[arch]) if arch in tier_of else None
            if loses_tiers or used is None or used.device != sample.device:
                changed.setdefault(key, set()).add(arch)
    if extra := len(images.keys() - found.keys()):
        return f"{count(extra, 'key')} more"
    archs = ", ".join(map(str, sorted(set().union(*changed.values()))))
    return f"{count(len(changed), 'key')} on {archs}" if changed else ""


def _advice(family: Family, best: _Option) -> str:
    if best.changes:
        return "Its `where` depends on the tiers that it has now, so none are proposed.\n"
    lines = [f"tiers = {json.dumps([str(tier) for tier in best.tiers])}"]
    if best.where:
        conditions = [f"({condition.text})" for condition in family.where] + [best.where]
        lines.append(f"where = {json.dumps(' and '.join(conditions), ensure_ascii=False)}")
    body = "".join(f"  {line}\n" for line in lines)
    return f"For these targets, PTX and host code stay the same with:\n{body}"
