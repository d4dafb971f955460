"""`kernshard run`: its options are the settings of the same names."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from kernshard.adapters.command.child import end_like
from kernshard.adapters.command.run import run
from kernshard.core.errors import KernshardError
from kernshard.spec.project import spec_near
from kernshard.spec.settings import variable


def run_command(options: argparse.Namespace) -> NoReturn:
    words = options.command[options.command[:1] == ["--"] :]
    if not words:
        raise KernshardError("run: there is no command\n  Write: kernshard run -- pip install .")
    given = {name: getattr(options, name) for name in ("archs", "tiers", "jobs", "memory")}
    if empty := [name for name, value in given.items() if value is not None and not value.strip()]:
        raise KernshardError(
            f"--{empty[0]}: the value is empty\n  Give one, or leave the option out."
        )
    env = os.environ | {variable(name): value for name, value in given.items() if value}
    try:
        spec = spec_near(Path(), env)
    except KernshardError as error:
        messages = error.messages
        for name in filter(given.get, given):
            messages = tuple(message.replace(variable(name), f"--{name}") for message in messages)
        raise KernshardError(*messages) from None
    end_like(run(spec, words, env, is_wanted=lambda: True))
