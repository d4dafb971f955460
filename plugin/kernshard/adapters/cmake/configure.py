"""What `kernshard_add_library` asks of Python at configure time."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernshard.adapters.cmake.last_plan import LastPlan
from kernshard.adapters.workspace import open_store
from kernshard.core.arch import Target, format_targets
from kernshard.core.errors import KernshardError, choices, located
from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.planned import read_library_plan
from kernshard.core.units import count
from kernshard.driver.shard.launcher import SCRIPT
from kernshard.driver.toolchain.nvcc import Nvcc, inspect_nvcc
from kernshard.shards.codegen import Library, generate, synchronize
from kernshard.shards.codegen.directives import Adoption
from kernshard.shards.plan import Plan, make_plan
from kernshard.shards.plan.describe import coverage_warning, summary
from kernshard.shards.plan.keeping import Cut, keep
from kernshard.shards.plan.layouts import OURS, Layout, parse_layout
from kernshard.shards.targets import (
    ARCH_VARIABLES,
    TORCH_FROM_BACKEND,
    Request,
    requested_targets,
    resolve_targets,
)
from kernshard.spec import Family, Spec, find_spec, read_spec
from kernshard.spec.costs import FILE_NAME
from kernshard.spec.options import as_define
from kernshard.spec.project import spec_near
from kernshard.spec.settings import JOB_VARIABLES

FROM_BACKEND = "_KERNSHARD_FROM_BACKEND"
"""Set by the build backend, whose environment is the whole truth."""
LAYOUT = "_KERNSHARD_LAYOUT"
"""Set by `kernshard bench`."""
_ASK_AGAIN = 75
_REMEMBERED = ((*ARCH_VARIABLES, TORCH_FROM_BACKEND), JOB_VARIABLES)


@dataclass(frozen=True)
class CMakeState:
    """What CMake knows at the call."""

    project_name: str
    binary_dir: Path
    nvcc: Path | None
    architectures: str
    """The value of CMAKE_CUDA_ARCHITECTURES."""
    has_architectures: bool
    """False if the project has turned them off, and `architectures` is from the cache."""
    architectures_from_cmake: str
    """Its value in the cache, if CMake may have put it there by itself."""
    architectures_from_backend: str
    torch_architectures: str
    """The CMake variable TORCH_CUDA_ARCH_LIST, which PyTorch prefers to the environment's."""
    options: Mapping[str, str]
    """The values of those options that Python asked for and CMake has."""


def configure(
    project: Path, name: str, wanted: Sequence[str], cmake: CMakeState, env: Mapping[str, str]
) -> None:
    """Write the files of the library `name` under the build folder."""
    folder = cmake.binary_dir / "kernshard" / name
    memory = folder.with_name(f"{name}.environment.json")
    env = _with_remembered(env, memory)
    spec = read_spec(find_spec(project), env, cmake.options)
    _ask_for_options(spec, folder.with_name(f"{name}.options"))
    families = _chosen(spec, wanted)

    nvcc = inspect_nvcc(cmake.nvcc) if cmake.nvcc and spec.uses_cuda else None
    targets = _targets(spec, families, cmake, nvcc, env)
    plan = plan_project(spec, targets, nvcc, parse_layout(env.get(LAYOUT, OURS.name)))
    _refuse_shared_files(plan, families)
    names = tuple(family.name for family in families)

    objects = cmake.binary_dir / f"CMakeFiles/{name}.dir"
    earlier = _compiled(folder, objects)
    if store := open_store(spec.settings):
        own = [entry for entry in plan.families if entry.family.name in names]
        last = LastPlan(store, cmake.project_name, name, own)
        stored, is_edited = last.recall()
        plan = keep(plan, [*stored, *earlier], is_edited, spec.costs)
        last.remember(plan)
    else:
        plan = keep(plan, earlier, False, spec.costs)

    templates = [family.template_file for family in families if family.template_file]
    launcher = (sys.executable, "-I", "-S", str(SCRIPT))
    inputs = [
        file for file in (spec.file, spec.file.with_name(FILE_NAME), *templates) if file.exists()
    ]
    # A packed shard holds the text of these.
    for family in families:
        if family.sources and family.packs_sources:
            inputs += (family.folder / file for file in family.sources.files)
    adoption = _adoption(cmake, nvcc, env)
    library = Library(
        name, names, tuple(dict.fromkeys(inputs)), launcher, spec.file.parent, adoption
    )
    for orphan in synchronize(folder, generate(library, plan)):
        for stale in filter(Path.is_file, objects.rglob(f"{orphan.name}.o*")):
            stale.unlink()
    _remember(env, memory)

    aim = f" for targets {format_targets(targets)}" if targets else ""
    print(f"-- Kernshard: {name}{aim} on {count(plan.jobs, 'job')}")
    for option, value in spec.options.items():
        origin = "" if option in cmake.options else " (the spec's default: CMake has not set it)"
        print(f"--   {option}={as_define(value)}{origin}")
    for entry in plan.families:
        if entry.family.name in library.families:
            print(f"--   {summary(plan, entry)}")
            if warning := coverage_warning(plan, entry):
                print(f"warning: {warning}", file=sys.stderr)


def targets_of_own_files(
    project: Path, name: str, cmake: CMakeState, env: Mapping[str, str]
) -> tuple[Target, ...]:
    """For the CUDA files of the CMake target `name`, which belong to no family."""
    assert cmake.nvcc
    memory = cmake.binary_dir / "kernshard" / f"{name}.environment.json"
    env, nvcc = _with_remembered(env, memory), inspect_nvcc(cmake.nvcc)
    targets = resolve_targets(_request(spec_near(project, env), cmake, nvcc, env), nvcc)
    _remember(env, memory)
    return targets


def plan_project(
    spec: Spec,
    targets: Sequence[Target],
    nvcc: Nvcc | None,
    layout: Layout,
    jobs: int | None = None,
) -> Plan:
    """The project's plan, with the tiers that it uses checked against `nvcc`."""
    plan = make_plan(spec.families, targets, jobs or spec.settings.job_count, spec.costs, layout)
    if nvcc:
        for entry in plan.families:
            with located(f"{entry.family.place}.tiers"):
                nvcc.check(image.tier for group in entry.groups for image in group.images)
    return plan


def _ask_for_options(spec: Spec, file: Path) -> None:
    """CMake passes the options that `file` names."""
    names = "".join(f"{name}\n" for name in spec.options)
    if names.encode() != (file.read_bytes() if file.exists() else b""):
        write_if_changed(file, names)
        raise SystemExit(_ASK_AGAIN)


def _refuse_shared_files(plan: Plan, families: Sequence[Family]) -> None:
    names = {family.name for family in families if family.sources}
    owners: dict[str, str] = {}
    for shard in (shard for shard in plan.shards if shard.family.name in names):
        for member in shard.instantiations:
            if (owner := owners.setdefault(member.text, shard.family.name)) != shard.family.name:
                raise KernshardError(
                    f"{shard.family.place}.sources: the family {owner} builds {member.text} too\n"
                    "  One library can hold a file once. Exclude it from one of them."
                )


def _compiled(folder: Path, objects: Path) -> list[Cut]:
    """The shards of a used build folder whose object files are still there."""
    present = {file.name.partition(".")[0] for file in objects.rglob("*.o")}
    return [
        Cut(s.name, s.family, s.tiers, s.shard_size, s.threads, tuple(s.instantiations))
        for s in read_library_plan(folder).shards
        if s.name in present
    ]


def _remember(env: Mapping[str, str], memory: Path) -> None:
    kept = {name: env[name] for group in _REMEMBERED for name in group if env.get(name)}
    write_if_changed(memory, json.dumps(kept))


def _with_remembered(env: Mapping[str, str], memory: Path) -> Mapping[str, str]:
    """The build tool reruns CMake from any shell, and that must not change the targets or jobs."""
    if FROM_BACKEND in env or not memory.is_file():
        return env
    damaged: dict[str, str] = {}
    if (remembered := read_cached(memory, dict[str, str], damaged)) is damaged:
        raise KernshardError(
            f"{memory}: this record of the folder's targets and job count is not whole\n"
            "  Delete it, and configure again with the environment that named them."
        )
    merged = dict(env)
    for group in _REMEMBERED:
        if not any(env.get(name) for name in group):
            merged |= {name: remembered[name] for name in group if name in remembered}
    return merged


def _chosen(spec: Spec, wanted: Sequence[str]) -> list[Family]:
    known = {family.name: family for family in spec.families}
    if unknown := [name for name in wanted if name not in known]:
        title = f"families in {spec.file}"
        raise KernshardError(*(f"unknown family {n!r}{choices(n, title, known)}" for n in unknown))
    if not known:
        raise KernshardError(f"{spec.prefix}families: there is no family to build")
    return [family for family in spec.families if family.name in wanted or not wanted]


def _targets(
    spec: Spec, families: list[Family], cmake: CMakeState, nvcc: Nvcc | None, env: Mapping[str, str]
) -> tuple[Target, ...]:
    needing = [family.name for family in families if family.language == "cuda"]
    if nvcc is None:
        if needing:
            raise KernshardError(
                f"the family {needing[0]} needs CUDA, which this CMake project has not enabled\n"
                '  Write project(... LANGUAGES CXX CUDA), or give the family language = "cxx".'
            )
        return ()

    request = _request(spec, cmake, nvcc, env)
    return resolve_targets(request, nvcc) if request or needing else ()


def _request(spec: Spec, cmake: CMakeState, nvcc: Nvcc, env: Mapping[str, str]) -> Request | None:
    define = "" if _is_filled_in(cmake, nvcc, env) else cmake.architectures
    return requested_targets(spec, env, define, cmake.torch_architectures)


def _is_filled_in(cmake: CMakeState, nvcc: Nvcc, env: Mapping[str, str]) -> bool:
    """A value that CMake or the backend filled in is not a define: its source may have changed."""
    filled_in = {cmake.architectures_from_backend}
    if cmake.architectures_from_cmake in {str(nvcc.default), env.get("CUDAARCHS")}:
        filled_in.add(cmake.architectures_from_cmake)
    return cmake.architectures in filled_in


def _adoption(cmake: CMakeState, nvcc: Nvcc | None, env: Mapping[str, str]) -> Adoption:
    if nvcc is None:
        return Adoption()
    ignored: tuple[Target, ...] = ()
    if cmake.has_architectures and _is_filled_in(cmake, nvcc, env):
        ignored = resolve_targets(Request(cmake.architectures, "CMAKE_CUDA_ARCHITECTURES"), nvcc)
    return Adoption(cmake.has_architectures, ignored, tuple(sorted(nvcc.archs)))
