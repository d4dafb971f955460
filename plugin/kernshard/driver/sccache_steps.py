"""Runs nvcc's steps one by one through sccache.

sccache would do that itself, but fails when one PTX file is assembled for several targets, which
is what tiers are.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernshard.driver.flags import asked_threads

# The steps of one kind are independent, and need only those of the kinds before.
_STAGES = (r".* -E -x c\+\+ ", r"cudafe\+\+ ", r'(?:"\$CICC_PATH/cicc"|cicc) ', "ptxas ")
_SOURCE_PATH = re.compile(r'(--orig_src_file_name ("[^"]*") --orig_src_path_name )"[^"]*"')
_VARIABLE = re.compile(r"(\w+)=(.*)")


def compile_in_steps(command: list[str], sccache: int, output: Path, env: dict[str, str]) -> int:
    """`command[sccache]` is sccache, and nvcc follows it. Returns the exit status."""
    # sccache's keys hold the steps' arguments, so this folder has the same name in every build.
    folder = output.with_suffix(".steps")
    folder.mkdir(exist_ok=True)
    try:
        options = ["--dryrun", "--keep", f"--keep-dir={folder}"]
        listing = subprocess.run([*command[sccache + 1 :], *options], env=env, capture_output=True)
        lines = os.fsdecode(listing.stderr).splitlines()
        sys.stderr.writelines(f"{line}\n" for line in lines if not line.startswith("#$ "))
        steps = [line[3:] for line in lines if line.startswith("#$ ")]
        status = listing.returncode or _run(steps, shlex.join(command[: sccache + 1]), folder, env)
        if status == 0 and "-MF" in command:
            target, depfile = (command[command.index(option) + 1] for option in ("-MT", "-MF"))
            needs = (
                file.read_bytes().removeprefix(b"x:").strip() for file in sorted(folder.glob("*.d"))
            )
            Path(depfile).write_bytes(os.fsencode(target) + b": " + b" \\\n ".join(needs) + b"\n")
        return status
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _run(steps: list[str], sccache: str, folder: Path, env: dict[str, str]) -> int:
    env = dict(env)
    stages: list[list[str]] = [[] for _ in _STAGES]
    rest: list[str] = []
    for number, step in enumerate(steps):
        if variable := _VARIABLE.fullmatch(step):
            env[variable[1]] = variable[2]
        elif not step.startswith("-- "):  # nvcc's own gathering of the dependencies
            stage = next((i for i, kind in enumerate(_STAGES) if re.match(kind, step)), None)
            if stage == 0:
                step += f" -MD -MT x -MF {shlex.quote(str(folder))}/{number}.d"
            elif stage or " -c -x c++ " in step:
                # The one absolute path in a step would tie its key to this checkout.
                step = sccache + " " + _SOURCE_PATH.sub(r"\1\2", step)
            (rest if stage is None else stages[stage]).append(step)

    def call(step: str) -> int:
        return subprocess.call(step, shell=True, env=env)

    with ThreadPoolExecutor(asked_threads(env.get("NVCC_PREPEND_FLAGS", "").split()) or 1) as pool:
        for together in [*stages, *([step] for step in rest)]:
            if status := max(pool.map(call, together), key=abs, default=0):
                return status
    return 0
