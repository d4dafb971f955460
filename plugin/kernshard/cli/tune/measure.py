"""Fits a family's costs to a few timed compiles."""

import math
from dataclasses import replace

from msgspec.structs import asdict
from msgspec.structs import replace as changed

from kernshard.cli.lab.compiler import Lab
from kernshard.cli.tune.timing import PARTS, Timing, rounded, time_trials
from kernshard.shards.plan.model import FamilyPlan, Group, Instantiation
from kernshard.shards.plan.pricing import price
from kernshard.spec.costs import FamilyCosts, Seconds
from kernshard.spec.expression import cpp_text

_LABELS_TRIED = 4
_LARGE_TRIAL = 24
_LEAST_SECONDS = 0.001
_NOISE = 0.1


def measure(lab: Lab, entry: FamilyPlan, weights: dict[str, dict[str, float]]) -> FamilyCosts:
    """Times a typical key, then that key with each axis varied, then a run of neighbours."""
    family = entry.family
    group = max(entry.groups, key=lambda group: len(group.instantiations))
    first_tier = [image for image in group.images if image.tier == group.images[0].tier]
    cubins = [image for image in first_tier if not image.is_ptx]
    group = replace(group, images=tuple(sorted({*cubins[:1], *cubins[-1:]} or first_tier)))

    def timed(trials: list[list[Instantiation]]) -> list[Timing]:
        return time_trials(lab, [replace(group, instantiations=tuple(each)) for each in trials])

    def weight(member: Instantiation) -> float:
        labels = family.labels(member.keys[0]).items()
        return math.prod(weights.get(axis, {}).get(cpp_text(label), 1.0) for axis, label in labels)

    # The lightest keys may be another kind of kernel, which says little about the rest.
    base = sorted(group.instantiations, key=weight)[len(group.instantiations) // 2]
    varied = {
        axis.name: others
        for index, axis in enumerate(family.axes)
        if (others := _differing_in(index, base, group)[: _LABELS_TRIED - 1])
    }
    # The single key is timed twice, since every other figure is a difference from it.
    alone, again, *together = timed(
        [[base], [base], *([base, *others] for others in varied.values())]
    )

    file, each = {}, {}
    unshared: dict[str, dict[str, float]] = {axis: {} for axis in varied}
    for part in PARTS:
        single = (alone.seconds[part] + again.seconds[part]) / 2
        added = {
            a: max(t.seconds[part] - single, 0.0) for a, t in zip(varied, together, strict=True)
        }
        load = {axis: sum(map(weight, others)) for axis, others in varied.items()}
        # The axis that adds least shows the cost that no neighbour can share.
        each[part] = max(min((added[a] / load[a] for a in varied), default=0.0), _LEAST_SECONDS)
        # Noise must not decide the order of the axes: the spec's order is the better guess.
        noise = max(2 * abs(alone.seconds[part] - again.seconds[part]), _NOISE * single)
        for axis, others in varied.items():
            extra = added[axis] - each[part] * load[axis]
            is_shareable = part != "cubin"  # ptxas starts afresh on each kernel
            unshared[axis][part] = extra / len(others) if is_shareable and extra > noise else 0.0
        most = max((parts[part] for parts in unshared.values()), default=0.0)
        file[part] = max(single - each[part] * weight(base) - most, 0.0)
    # Memory grows with the kinds of kernel in a file far more than with their number.
    peak = max(timing.peak_bytes for timing in (alone, *together))
    costs = FamilyCosts(
        rounded(file), rounded(each), peak, 0, weights,
        {axis: rounded(parts) for axis, parts in unshared.items()},
    )  # fmt: skip

    ordered = price(group, costs).group.instantiations
    start = max(min(ordered.index(base) - _LARGE_TRIAL // 2, len(ordered) - _LARGE_TRIAL), 0)
    run = replace(group, instantiations=ordered[start : start + _LARGE_TRIAL])
    return _calibrated(costs, run, timed([list(run.instantiations)])[0]) if varied else costs


def _differing_in(index: int, base: Instantiation, group: Group) -> list[Instantiation]:
    def rest(member: Instantiation) -> tuple[object, ...]:
        return member.keys[0][:index] + member.keys[0][index + 1 :]

    return [m for m in group.instantiations if m is not base and rest(m) == rest(base)]


def _calibrated(costs: FamilyCosts, run: Group, timing: Timing) -> FamilyCosts:
    """Small differences are noisy, so the cost of an instantiation comes from a large trial."""
    size = len(run.instantiations)
    each, unshared = asdict(costs.instantiation), {a: asdict(s) for a, s in costs.unshared.items()}
    for part in PARTS:

        def seconds(instantiation: float, extras: dict[str, Seconds]) -> float:
            model = FamilyCosts(
                Seconds(), Seconds(instantiation), weights=costs.weights, unshared=extras
            )
            return price(run, model).seconds(0, size)

        room = max(timing.seconds[part] - getattr(costs.file, part), 0.0)
        extra = seconds(0.0, {axis: Seconds(parts[part]) for axis, parts in unshared.items()})
        # Noise shows up as unshared work, so that is never allowed to explain everything.
        scale = min(1.0, 0.75 * room / extra) if extra else 1.0
        each[part] = max((room - scale * extra) / seconds(1.0, {}), _LEAST_SECONDS)
        for parts in unshared.values():
            parts[part] *= scale
    return changed(
        costs,
        instantiation=rounded(each),
        unshared={axis: rounded(parts) for axis, parts in unshared.items()},
        instantiation_bytes=max(timing.peak_bytes - (costs.file_bytes or 0), 0) // (size - 1),
    )
