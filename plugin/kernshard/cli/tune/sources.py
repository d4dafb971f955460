"""Measures the files of a `sources` family. They are too unlike to be told from a few."""

from dataclasses import replace
from statistics import fmean

from kernshard.cli.lab.compiler import Lab
from kernshard.cli.tune.timing import rounded, time_trials
from kernshard.shards.plan.model import FamilyPlan
from kernshard.spec.costs import FamilyCosts, Seconds


def measure_files(lab: Lab, entry: FamilyPlan, old: FamilyCosts | None) -> FamilyCosts:
    """Times each file for one image. Files that are not built now keep their `old` figures."""
    family = entry.family
    trials = [
        replace(group, images=group.images[:1], instantiations=(member,))
        for group in entry.groups
        for member in group.instantiations
    ]
    timed = time_trials(lab, trials)
    timings = {trial.instantiations[0].text: t for trial, t in zip(trials, timed, strict=True)}

    mean = {part: fmean(t.seconds[part] for t in timed) for part in timed[0].seconds}
    seconds = {file: sum(timing.seconds.values()) for file, timing in timings.items()}
    peaks: dict[str, float] = {file: timing.peak_bytes for file, timing in timings.items()}
    if old and old.source_bytes and family.sources:
        each = old.instantiation.host + old.instantiation.tier + old.instantiation.cubin
        for file in old.source_bytes.keys() & set(family.sources.files) - timings.keys():
            seconds[file] = each * old.weights.get("file", {}).get(file, 1.0)
            peaks[file] = old.source_bytes[file]
    return FamilyCosts(
        file=Seconds(),
        instantiation=rounded(mean),
        file_bytes=max(peaks.values()),
        weights={"file": {f: round(s / sum(mean.values()), 3) for f, s in sorted(seconds.items())}},
        source_bytes=dict(sorted(peaks.items())),
    )
