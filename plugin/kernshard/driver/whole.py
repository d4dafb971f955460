"""Gets the summary of a CUDA file's PTX where nvcc runs whole, as behind a launcher.

On a hit ccache gives only the object and the messages. So on a miss it is told to run nvcc through
a script, which adds the summary to those messages.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from kernshard.driver.command import FLAG_VARIABLES, Command
from kernshard.driver.digests import digest_of
from kernshard.driver.ptx import summary_text
from kernshard.driver.shard.launcher import SCRIPT
from kernshard.driver.steps import Context, Result, Step

_PREFIX = "kernshard-summarize"
_MARKER = "kernshard-summary-1 "
"""Raise the number when a summary comes to mean something else."""
_IN_MESSAGES = re.compile(rb"^%b(.*)\n" % _MARKER.encode(), re.M)
_ANY_SUMMARY = re.compile(rb"^kernshard-summary-.*\n", re.M)


async def run_with_summary(step: Step, command: Command, context: Context, summary: str) -> Result:
    """Writes the file `summary` if the step ends well."""
    kept = f".kernshard-{digest_of(command.output)[:16]}"  # nvcc's variables can hold no space
    folder = context.folder / kept
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        script = shlex.join([sys.executable, "-I", "-S", str(SCRIPT), "--summarize", kept])
        (folder / _PREFIX).write_bytes(os.fsencode(f'#!/bin/sh\nexec {script} "$@"\n'))
        (folder / _PREFIX).chmod(0o700)
        flags = f"{step.variables.get(FLAG_VARIABLES[0], '')} --keep --keep-dir={kept}"
        variables = {
            **step.variables,
            FLAG_VARIABLES[0]: flags.strip(),
            "CCACHE_PREFIX": f"{_PREFIX} {context.env.get('CCACHE_PREFIX', '')}".strip(),
            "PATH": f"{context.env.get('PATH', os.defpath)}:{kept}",
        }
        result = await context.run(replace(step, variables=variables))
        told = _IN_MESSAGES.search(result.err)
        if not result.status and not told and not any(folder.glob("*.ptx")):  # another cache's hit
            words = replace(command, launcher=()).words
            uncached = {**variables, "CCACHE_DISABLE": "1"}
            result = await context.run(replace(step, words=words, variables=uncached))
        if not result.status:
            text = told[1].decode() if told else summary_text(folder.glob("*.ptx"))
            (context.folder / summary).write_text(text)
        return replace(result, err=_ANY_SUMMARY.sub(b"", result.err))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def summarize(kept: str, words: list[str]) -> int:
    """What ccache runs in place of nvcc. Returns the exit status."""
    status = subprocess.call(words)
    if not status:
        print(_MARKER + summary_text(Path(kept).glob("*.ptx")), file=sys.stderr)
    return status
