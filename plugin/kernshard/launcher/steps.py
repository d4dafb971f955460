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
from pathlib import Path

_CACHED = re.compile(r'(?:cudafe\+\+|ptxas|"\$CICC_PATH/cicc"|cicc) |.* -c -x c\+\+ ')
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
    for number, step in enumerate(steps):
        if variable := _VARIABLE.fullmatch(step):
            env[variable[1]] = variable[2]
            continue
        if step.startswith(
            "-- "
        ):  # nvcc gathers the dependencies itself; here each pass lists its own
            continue
        if " -E -x c++ " in step:
            step += f" -MD -MT x -MF {shlex.quote(str(folder))}/{number}.d"
        elif _CACHED.match(step):
            # The one absolute path in a step, which would tie its key to this checkout.
            step = re.sub(
                r'(--orig_src_file_name ("[^"]*") --orig_src_path_name )"[^"]*"', r"\1\2", step
            )
            step = f"{sccache} {step}"
        if status := subprocess.call(step, shell=True, env=env):
            return status
    return 0
