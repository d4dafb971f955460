"""Reads one table of `families` into a `Family`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernshard.core.arch import Arch, parse_tiers
from kernshard.core.errors import KernshardError, Problems, choices
from kernshard.core.resources import templates_folder
from kernshard.spec.axes import file_axis, read_axes, with_defaults
from kernshard.spec.compile_options import read_compile_options
from kernshard.spec.family import Family, Option
from kernshard.spec.family_table import FORMS, FamilyTable
from kernshard.spec.names import check_name
from kernshard.spec.pasted import check_code
from kernshard.spec.scope import read_scope
from kernshard.spec.sources import read_header, read_sources
from kernshard.spec.table import read_fields, read_toml

_REQUIRED = {
    "definitions": 'the headers that define the template, like ["src/gemm.cuh"]',
    "function": 'the function to instantiate, like "gemm<{{ tile }}>", '
    "or `instantiate`, `sources` or `template`",
    "signature": 'the type of the function, like "void(const Args&, cudaStream_t)"',
    "instantiate": 'C++ text, like "template void gemm<{{ tile }}>(const Args&);"',
    "sources": 'paths or globs, like ["src/instances/*.cu"]',
}


def shipped_templates() -> dict[str, Path]:
    """The `family.toml` of each shipped family, by its name."""
    return {file.parent.name: file for file in sorted(templates_folder().glob("*/family.toml"))}


def read_family(
    name: str,
    table: dict[str, Any],
    folder: Path,
    place: str,
    options: Mapping[str, Option] | None = None,
) -> Family:
    """Check the family at the dotted key `place`, whose paths start at `folder`."""
    options = dict(options or {})
    problems = Problems()
    with problems.at(place):
        check_name(name, {"arch_define"})
    form = next((key for key in FORMS if key in table), "function")
    own = _fields_of_form(table, form, place, problems)

    base: dict[str, Any] = {}
    template_file = None
    if form == "template":
        with problems.at(f"{place}.template"):
            template_file = _template(str(table["template"]))
        if not template_file:
            raise KernshardError(*problems.messages)
        folder, form = template_file.parent, "function"
        base = read_fields(read_toml(template_file), FamilyTable, f"{template_file}: ", problems)
    written = FamilyTable(**base | own)
    layers = [FamilyTable(**base), FamilyTable(**own)]

    parts: dict[str, Any] = {"form": form, "language": written.language, "axes": ()}
    if form == "sources":
        declared = ["file"]
        with problems.at(f"{place}.sources"):
            sources = read_sources(folder, _as_list(written.sources), _as_list(written.exclude))
            parts |= {"sources": sources, "language": sources.language(own.get("language"))}
            parts["axes"] = (file_axis(sources.files),)
    else:
        declared = list(written.axes)
        parts["axes"] = read_axes(written.axes, f"{place}.axes", problems)
        if len(parts["axes"]) == len(declared):
            with problems.at(f"{place}.defaults"):
                parts["axes"] = with_defaults(parts["axes"], written.defaults)

    if template_file:  # it cannot know the names of a project's options, so its own hide them
        options = {n: v for n, v in options.items() if n not in {*declared, *written.derived}}
    declared += _fields_of({*declared} - {axis.name for axis in parts["axes"]}, table)
    scope = read_scope(parts["axes"], declared, options, written.derived, place, problems)

    for key in ("definitions", "declarations", "helpers"):
        with problems.at(f"{place}.{key}"):
            parts[key] = tuple(read_header(e, folder) for e in _as_list(getattr(written, key)))
    with problems.at(f"{place}.{form}"):
        parts["function"] = scope.code(_text(written, form))
    with problems.at(f"{place}.signature"):
        parts["signature"] = _signature(written.signature)
    with problems.at(f"{place}.where"):
        conditions = [layer.where for layer in layers if layer.where.strip()]
        parts["where"] = tuple(scope.condition(c, parts["language"] == "cuda") for c in conditions)
    with problems.at(f"{place}.tiers"):
        parts["tiers"] = _tiers(written, parts["language"])
    with problems.at(f"{place}.compile-options"):
        parts["compile_options"] = read_compile_options(*(e.compile_options for e in layers))
    problems.raise_any()

    return Family(
        name=name,
        place=place,
        derived=scope.derived,
        shard_size=written.shard_size,
        libraries=tuple(_as_list(written.libraries)),
        folder=folder,
        template_file=template_file,
        options=scope.options,
        safe_to_copy=tuple(name.strip().strip("`") for name in _as_list(written.safe_to_copy)),
        tiers_may_change=_changing_files(layers),
        **parts,
    )


def _fields_of_form(
    table: dict[str, Any], form: str, place: str, problems: Problems
) -> dict[str, Any]:
    fields = read_fields(table, FamilyTable, f"{place}.", problems)
    allowed = {form, *FORMS[form]}
    for key in sorted(fields.keys() - allowed):
        del fields[key]
        if form == "template":
            reason = "the template sets this; narrow it with `where`"
        elif key in FORMS:
            reason = f"a family has one of {', '.join(FORMS)}, and this one has `{form}`"
        else:
            reason = f"a family with `{form}` has no use for this; remove it"
        problems.add(f"{place}.{key}", reason)
    for key, what in _REQUIRED.items():
        if key in allowed and not table.get(key):
            problems.add(f"{place}.{key}", f"missing\n  Give {what}.")
    return fields


def _template(name: str) -> Path:
    templates = shipped_templates()
    if name not in templates:
        known = choices(name, "shipped templates", templates)
        raise KernshardError(f"unknown template {name!r}{known}")
    return templates[name]


def _fields_of(broken: set[str], table: dict[str, Any]) -> list[str]:
    """Whatever the table takes for the fields of axes that could not be read."""
    names = re.findall(r"\b\w+\.\w+", str(table)) if broken else []
    return [name for name in names if name.partition(".")[0] in broken]


def _text(written: FamilyTable, form: str) -> str:
    if form == "sources":
        return "{{ file }}"
    text = (written.function or written.instantiate).strip()
    check_code(text)
    if form == "function":
        return text.removesuffix(";")
    return f"{text};" if text.startswith("template ") and text.endswith((")", ">")) else text


def _as_list(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value


def _changing_files(layers: list[FamilyTable]) -> tuple[str, ...] | bool:
    given = [layer.tiers_may_change for layer in layers]
    names = (name for entry in given if not isinstance(entry, bool) for name in _as_list(entry))
    tidied = (os.path.normpath(name.strip().replace("\\", "/")) for name in names)
    return True in given or tuple(name.rpartition("../")[2].lstrip("/") for name in tidied)


def _signature(text: str) -> str:
    check_code(text)
    if "{{" in text:
        raise KernshardError("all keys share one signature, so it cannot hold a placeholder")
    if text and "(" not in text:
        raise KernshardError(f"{text!r} is not a function type\n  Give {_REQUIRED['signature']}.")
    return text.strip().removesuffix(";")


def _tiers(written: FamilyTable, language: str) -> tuple[Arch, ...]:
    tiers = parse_tiers(written.tiers)
    if tiers and language == "cxx":
        raise KernshardError('a family with language = "cxx" has no tiers')
    return tiers
