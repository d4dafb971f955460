"""`kernshard verify`: what tiers change, and whether every kernel has a working image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernshard.cli.lab.compiler import open_lab, told_apart
from kernshard.cli.project import Project
from kernshard.cli.verify import output
from kernshard.cli.verify.machine_code import Cuobjdump
from kernshard.cli.verify.verdicts import OPTIONS, judge, native_arch, read_build
from kernshard.cli.verify.wheel import check_wheel, wheel_images
from kernshard.core.arch import Image, Target
from kernshard.core.errors import KernshardError
from kernshard.core.units import count
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.layouts import without_tiers

_SHOWN = 20


def verify(project: Project, wheel: Path | None, as_json: bool, identical: bool) -> None:
    if not project.spec.uses_cuda:
        raise KernshardError(f"{project.spec.prefix}families: there is no CUDA family to verify")
    cuobjdump = Cuobjdump.find(project.nvcc)
    in_wheel = wheel_images(wheel, cuobjdump) if wheel else None
    project.plan()  # its mistakes come before CMake's
    # A target that asks for PTX alone is judged by what that PTX assembles to.
    targets = [replace(target, real=True) for target in project.targets]

    with open_lab(project) as lab:
        plan = lab.project.plan()
        families = [family for family in lab.project.spec.families if family.language == "cuda"]
        tiered = [
            s
            for s in told_apart(make_plan(families, targets, plan.jobs).shards)
            if s.family.name in lab.commands
        ]
        natives = {
            shard.name: replace(shard, images=_native_images(shard.images, targets))
            for shard in tiered
            if any(image.tier != native_arch(image, targets) for image in shard.images)
        }
        trials = [*natives.values(), *tiered]
        builds = lab.run("compiling", trials, OPTIONS, lambda trial: read_build(trial, cuobjdump))
    native_builds = dict(zip(natives, builds, strict=False))
    own_builds = builds[len(natives) :]

    findings, faults = [], []
    for shard, own in zip(tiered, own_builds, strict=True):
        for finding in judge(shard, own, native_builds.get(shard.name, own), targets):
            findings.append(finding)
            if fault := finding.fault or (identical and output.difference(finding)):
                key = shard.family.key_text(tuple(finding.key.values()))
                faults.append(
                    f"{finding.family} ({key}) from tier {finding.tier} for {finding.image}: "
                    f"{fault}"
                )
    if in_wheel is not None:
        kernels = {
            (shard.family.name, key): code.kernels
            for shard, own in zip(tiered, own_builds, strict=True)
            for member, code in zip(shard.instantiations, own.codes, strict=True)
            for key in member.keys
        }
        faults += check_wheel(plan, kernels, in_wheel)

    faults = list(dict.fromkeys(faults))  # an instantiation may have many kernels
    print(
        output.as_json(findings, faults)
        if as_json
        else output.as_text(plan, findings, faults, wheel is not None)
    )
    if faults:
        more = [f"and {count(len(faults) - _SHOWN, 'fault')} more"] * (len(faults) > _SHOWN)
        *messages, last = *faults[:_SHOWN], *more
        if identical and any(map(output.difference, findings)):
            last += "\n  Add the target to the family's `tiers`; `kernshard tune` proposes a list."
        raise KernshardError(*messages, last)


def _native_images(images: Sequence[Image], targets: Sequence[Target]) -> tuple[Image, ...]:
    own = {image: native_arch(image, targets) for image in without_tiers(images, targets)}
    return tuple(sorted({Image(arch, image.is_ptx, arch) for image, arch in own.items()}))
