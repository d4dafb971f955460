"""What the benchmark scripts share."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from kernshard.core.records import read_report

ROOT = Path(__file__).parents[1]


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory(prefix="kernshard-benchmark-") as name:
        yield Path(name)


def write_project(folder, cmake, spec=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text(f'[project]\nname = "measured"\nversion = "1"\n{spec}')
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.25)\n{cmake}\n")


def timed(*command, cwd=None, **env):
    """Seconds for a command that must succeed."""
    start = time.perf_counter()
    variables = os.environ | {name: str(value) for name, value in env.items()}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-3000:] + done.stderr[-3000:])
    return time.perf_counter() - start


def cold_build(project, cache, backend="kernshard.build", **env):
    """Seconds and report of a build from nothing, with what `cache` has learned of the costs."""
    with scratch_folder() as out:
        program = f"import {backend} as backend; backend.build_wheel({str(out)!r})"
        env |= {"SKBUILD_BUILD_DIR": out / "build", "KERNSHARD_REPORT_DIR": out}
        seconds = timed(
            sys.executable, "-c", program, cwd=project, KERNSHARD_CACHE_DIR=cache, **env
        )
        report = out / "report.json"
        return seconds, read_report(report) if report.exists() else None
