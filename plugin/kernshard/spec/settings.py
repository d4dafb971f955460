"""Settings: from pyproject, `-C kernshard.NAME=` and the environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kernshard.core.arch import parse_tiers
from kernshard.core.errors import KernshardError, Problems, choices
from kernshard.core.machine import usable_cores
from kernshard.core.units import parse_size
from kernshard.spec.table import read_fields

ConfigSettings = dict[str, str | list[str]]
MAX_JOBS = 4096
_SWITCHES = {"on": "true", "yes": "true", "off": "false", "no": "false"}


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    """What `[tool.kernshard]` holds besides its families."""

    archs: Annotated[
        list[str | int | float] | str | int | float | None,
        Meta(
            description="The targets, unless CMake or the environment names them. Under `run` and "
            "`kernshard.setuptools`, the GPUs whose images are kept."
        ),
    ] = None
    tiers: Annotated[
        list[str | int | float] | str | int | float,
        Meta(description="Under `run` and `kernshard.setuptools`, the tiers of every CUDA file."),
    ] = []
    jobs: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_JOBS)] | None,
        Meta(
            description="Compiles at once; may exceed the cores. By default "
            "`CMAKE_BUILD_PARALLEL_LEVEL`, `MAX_JOBS`, else the cores of an sccache-dist cluster, "
            "or those that the process's affinity and cgroup allow."
        ),
    ] = None
    memory: Annotated[
        str | int | None,
        Meta(description='The budget of all jobs together, like `"12G"`. By default what is free.'),
    ] = None
    report_dir: Annotated[
        str | None, Meta(description="Where the report goes. By default under `cache-dir`.")
    ] = None
    cache_dir: Annotated[
        str | None,
        Meta(
            description="Where files are kept between builds. By default `~/.cache/kernshard`, "
            "or a temporary folder if that cannot be written."
        ),
    ] = None
    cache_size: Annotated[str | int, Meta(description="The bound on the store.")] = "10G"
    store: Annotated[
        bool, Meta(description="`false` reads and writes no stored step, so every build is cold.")
    ] = True
    only: Annotated[
        str, Meta(description="Builds just the keys for which this expression holds.")
    ] = ""
    only_called: Annotated[
        str | None, Meta(description="Builds just the keys that this dispatch log names.")
    ] = None

    @property
    def cache_bytes(self) -> int:
        return parse_size(self.cache_size)

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_size(self.memory)

    @property
    def archs_text(self) -> str:
        listed = self.archs if isinstance(self.archs, list) else [self.archs or ""]
        return ";".join(map(str, listed))

    @property
    def job_count(self) -> int:
        return self.jobs or usable_cores()


NAMES = [field.encode_name for field in msgspec.structs.fields(Settings)]
TABLES = ("families", "budgets", "options")
"""What a spec holds besides its settings."""
JOB_VARIABLES = ("KERNSHARD_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS")


def variable(name: str) -> str:
    """The environment variable of the setting `name`."""
    return "KERNSHARD_" + name.upper().replace("-", "_")


def split_config(given: ConfigSettings) -> tuple[dict[str, str], ConfigSettings]:
    """Each `-C kernshard.NAME` as its variable, and the config settings that are not ours."""
    variables, others = {}, {}
    for key, value in given.items():
        name = key.removeprefix("kernshard.")
        if name == key:
            others[key] = value
        elif name not in NAMES:
            raise KernshardError(f"-C {key}: unknown setting{choices(name, 'settings', NAMES)}")
        else:
            values = [value] if isinstance(value, str) else value
            is_list = name in {"archs", "tiers"}
            variables[variable(name)] = ";".join(values) if is_list else values[-1]
    return variables, others


def read_settings(
    table: dict[str, Any], prefix: str, folder: Path, env: Mapping[str, str], problems: Problems
) -> tuple[Settings, dict[str, str]]:
    """The table's settings under the environment's, and where each was given.

    Relative paths start at `folder`.
    """
    values = read_fields(table, Settings, prefix, problems, *TABLES)
    places = {name: prefix + name.replace("_", "-") for name in values}

    def take(source: str, name: str) -> None:
        if text := env.get(source, "").strip():
            text = _SWITCHES.get(text.lower(), text) if name == "store" else text
            own = Problems()
            values.update(read_fields({name: text}, Settings, "", own))
            problems.messages += [source + m.removeprefix(name) for m in own.messages]
            places[name.replace("-", "_")] = source

    # `archs` keeps pyproject's value: other variables rank between it and KERNSHARD_ARCHS.
    for name in NAMES:
        if name != "archs":
            take(variable(name), name)
    for source in JOB_VARIABLES[1:]:
        if "jobs" not in values:
            take(source, "jobs")
    for name, value in values.items():
        if name in {"report_dir", "cache_dir", "only_called"} and value:
            with problems.at(places[name]):
                values[name] = _path(value, folder)
    for name in sorted(values.keys() & {"memory", "cache_size"}):
        with problems.at(places[name]):
            parse_size(values[name])
    if "tiers" in values:
        with problems.at(places["tiers"]):
            parse_tiers(values["tiers"])
    return Settings(**values), places


def _path(text: str, folder: Path) -> str:
    if "\0" in text:
        raise KernshardError(f"{text!r} is not a path")
    try:
        return str(folder / Path(text).expanduser())
    except RuntimeError:
        raise KernshardError(f"there is no home folder for {text!r}; write the full path") from None
