"""A build backend: `setuptools.build_meta`, with its compiles as under `kernshard run`."""

import json
import os
import sys
import tempfile
from pathlib import Path

from setuptools.build_meta import (  # type: ignore[import-untyped,unused-ignore]
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from kernshard.core.errors import exit_on_error, exit_status
from kernshard.spec.project import spec_near
from kernshard.spec.settings import ConfigSettings, split_config

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

# A library can be preloaded only into a new process. That gets this one's path, without the
# working folder that -c adds.
_CALL_HOOK = """
import json, sys
sys.path[:], hook, arguments, answer = json.loads(sys.argv.pop())
from setuptools import build_meta
name = getattr(build_meta, hook)(*arguments)
with open(answer, "w") as file:
    json.dump(name, file)
"""


def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _build("build_wheel", wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _build("build_editable", wheel_directory, config_settings, metadata_directory)


def _build(hook: str, folder: str, given: ConfigSettings | None, metadata: str | None) -> str:
    from kernshard.adapters.command.run import run
    from kernshard.gate.parent import Parent

    parent = Parent()
    with exit_on_error(), tempfile.TemporaryDirectory() as scratch:
        variables, config = split_config(given or {})
        env, answer = os.environ | variables, Path(scratch, "answer.json")
        call = [sys.path, hook, [os.fspath(folder), config or None, metadata], str(answer)]
        words = [sys.executable, "-c", _CALL_HOOK, json.dumps(call)]
        if code := run(spec_near(Path(), env), words, env, parent.is_waiting):
            raise SystemExit(exit_status(code))
        return str(json.loads(answer.read_text()))
