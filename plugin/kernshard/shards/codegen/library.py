"""Renders the files of a library."""

import glob
import json
import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import jinja2

from kernshard.core.arch import format_targets, gencode_flags
from kernshard.core.templating import template_environment
from kernshard.driver.digests import digest_of
from kernshard.driver.link import NAMES_FILE
from kernshard.driver.shard.directive import PROJECT_FILE, Directive
from kernshard.driver.shard.launcher import MIRRORING, NO_SCOPE, PLAIN
from kernshard.shards.codegen import axis_types
from kernshard.shards.codegen.callable import callable_names
from kernshard.shards.codegen.directives import Adoption, directives, may_change_images
from kernshard.shards.codegen.dispatch import dispatch_values
from kernshard.shards.codegen.forced_includes import forced_includes
from kernshard.shards.codegen.instances import instances
from kernshard.shards.codegen.link_order import in_link_order
from kernshard.shards.codegen.quoting import cmake_options, cmake_string, cpp_string
from kernshard.shards.plan import Plan, Shard
from kernshard.shards.plan.describe import plan_json
from kernshard.spec import Family
from kernshard.spec.expression import cpp_text
from kernshard.spec.names import identifier, type_name


@dataclass(frozen=True)
class Library:
    """One call of `kernshard_add_library`."""

    name: str
    families: tuple[str, ...]
    inputs: tuple[Path, ...]
    """The files that the plan was made from."""
    launcher: tuple[str, ...]
    project: Path
    """The spec's folder."""
    adoption: Adoption


def generate(library: Library, plan: Plan) -> dict[str, str | bytes]:
    """The text of each file, by its path within the library's folder."""
    namespace = identifier(library.name)
    entries = [entry for entry in plan.families if entry.family.name in library.families]
    shards = [shard for shard in plan.shards if shard.family.name in library.families]
    linked = in_link_order([entry.family for entry in entries], shards)

    def render(template: str, **values: object) -> str:
        return _render(template, library=library, namespace=namespace, **values)

    told = {
        name: directive
        for entry in entries
        for name, directive in directives(namespace, plan, entry, library.adoption).items()
    }
    files: dict[str, str | bytes] = {
        _source(shard): shard_text(namespace, shard, told.get(shard.name)) for shard in linked
    }
    changing = [entry.family for entry in entries if entry.groups and _is_isolated(entry.family)]
    mirrors = any(family.language == "cuda" for family in changing)
    for entry in entries:
        family = entry.family
        header = f"include/{library.name}/{family.name}.h"
        if family.form == "instantiate":
            macro = f"{namespace}_{family.name}".upper()
            files[header] = render("instances.h", family=family, **instances(entry, macro))
        elif family.form == "function":
            own = [shard for shard in shards if shard.family.name == family.name]
            files[header] = render("dispatch.h", family=family)
            values = dispatch_values(plan, entry, own)
            files[f"src/{family.name}-dispatch.cpp"] = render("dispatch.cpp", **values)
    families = [entry.family for entry in entries]
    if any(family.language == "cuda" and not family.exports for family in families):
        files["src/targets.cpp"] = render("targets.cpp", targets=format_targets(plan.targets))
    if mirrors:
        files["src/mirror.cpp"] = render("mirror.cpp")
    if not any(name.startswith("src/") for name in files):
        files["src/empty.cpp"] = render("empty.cpp")
    sources = [name for name in files if name.startswith("src/")]
    files[f"include/{library.name}/arch_define.h"] = render("arch_define.h", entries=entries)
    files["library.cmake"] = render(
        "library.cmake",
        families=families,
        targets=format_targets(plan.targets),
        sources=sources,
        shards={_source(shard): shard for shard in shards},
        globs=[found for family in families for found in _globs(family)],
    )
    # An adopted file keeps its place in the link, so those after it must not take its copies.
    scope = f"kx{digest_of(namespace)[:12]}" if any(f.sources for f in changing) else NO_SCOPE
    files["launcher.txt"] = f"{scope}\n{MIRRORING if mirrors else PLAIN}\n"
    files[PROJECT_FILE] = os.fsencode(library.project)
    files[NAMES_FILE] = json.dumps(list(map(callable_names, entries)))
    files["plan.json"] = json.dumps(
        plan_json(replace(plan, families=tuple(entries), shards=tuple(shards)))
    )
    return files


def shard_text(namespace: str, shard: Shard, directive: Directive | None = None) -> str:
    return _render(
        "shard", namespace=namespace, shard=shard, directive=directive and directive.line
    )


def _render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


def _source(shard: Shard) -> str:
    return f"src/{shard.name}.{'cu' if shard.family.language == 'cuda' else 'cpp'}"


def _is_isolated(family: Family) -> bool:
    """Whether its shards may be compiled otherwise than the target's own files."""
    is_generated_cuda = family.language == "cuda" and not family.sources
    return is_generated_cuda or bool(family.compile_options) or may_change_images(family)


def _globs(family: Family) -> list[tuple[str, str]]:
    """What CMake must watch to notice a new file: these match at least what the spec's do."""
    globs = []
    for pattern in family.sources.patterns if family.sources else ():
        if re.search(r"[*?\[]", pattern):
            above, recursive, _ = pattern.partition("**")
            wide = f"{above}{Path(pattern).name}" if recursive else pattern
            path = os.path.join(glob.escape(str(family.folder)), wide)  # noqa: PTH118 - text, no path
            globs.append(("GLOB_RECURSE" if recursive else "GLOB", path))
    return globs


@cache
def _environment() -> jinja2.Environment:
    environment = template_environment(Path(__file__).parent / "templates", autoescape=False)
    environment.filters |= {
        "cmake_options": cmake_options,
        "cmake_string": cmake_string,
        "cpp_string": cpp_string,
        "cpp_text": cpp_text,
        "cpp_type": axis_types.cpp_type,
        "cpp_values": axis_types.cpp_values,
        "forced_includes": forced_includes,
        "identifier": identifier,
        "initializer": axis_types.initializer,
        "number_fields": axis_types.number_fields,
        "options": lambda shard: [*gencode_flags(shard.images), *shard.family.compile_options],
        "path_in": lambda file, family: family.sources.path(file),
        "type_name": type_name,
    }
    environment.tests["enumeration"] = axis_types.is_enumeration
    environment.tests["cuda_source"] = lambda name: name.endswith(".cu")
    return environment
