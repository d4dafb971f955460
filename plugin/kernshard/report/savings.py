"""Says what `kernshard run --archs` would have saved a build."""

from collections.abc import Callable, Sequence

from kernshard.core.arch import Arch, Image, parse_tier
from kernshard.core.images import loaded_image
from kernshard.core.records import Job, Report
from kernshard.core.units import format_seconds


def savings_note(report: Report, present_gpus: Callable[[], Sequence[Arch]]) -> list[str]:
    """For this machine's GPUs, or else for the one that would save the least."""
    jobs = [job for job in report.jobs if len({t.arch for t in job.tools if t.name == "ptxas"}) > 1]
    if not jobs or not report.cpu_seconds:
        return []
    built = {Arch(parse_tier(name).number) for job in jobs for name in job.image_bytes}
    choices = [gpus] if (gpus := list(present_gpus())) else [[gpu] for gpu in sorted(built)]
    saved, gpus = min(((sum(_saved(job, c) for job in jobs), c) for c in choices), default=(0, []))
    if not saved:
        return []
    return [
        f'With --archs "{";".join(map(str, gpus))}" this build would have taken about '
        f"{format_seconds(report.cpu_seconds - saved)} of CPU time, not "
        f"{format_seconds(report.cpu_seconds)} (predicted from its steps)."
    ]


def _saved(job: Job, gpus: Sequence[Arch]) -> float:
    """A cubin is taken to be from the highest tier that serves it."""
    tiers = sorted(parse_tier(tool.arch) for tool in job.tools if tool.name == "cicc")
    images = [
        Image(tier, name.startswith("compute"), code)
        for name in job.image_bytes
        for code in [parse_tier(name)]
        for tier in [t for t in tiers if t.serves(code.number)][-1:]
    ]
    kept = list(filter(None, (loaded_image(gpu, images) for gpu in gpus)))
    needed = {f"compute_{image.tier}" for image in kept} | set(map(str, kept))
    return sum(tool.cpu_seconds for tool in job.tools if tool.arch and tool.arch not in needed)
