"""Tells what a compiler call is, where no build tool has said so."""

import re
from pathlib import Path
from typing import Literal

from kernshard.driver.command import Command
from kernshard.driver.options import Role

_ONLY_ANSWER = {"-E", "--preprocess", "-M", "-MM", "-###", "--dryrun", "-dryrun"}
# What CMake and Meson try out says what the compiler can do, and is no part of the build.
_TRIAL_FOLDER = re.compile(r"/(?:CMakeScratch|CMakeTmp|CompilerId\w+|meson-private)(?:/|$)")
# These mean something else in the gate's process, or can be read only once.
_STREAM = re.compile(r"-$|/dev/(?:null|std|fd/|tty)|/proc/")
_SOURCE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip"}


def kind_of(command: Command, folder: Path) -> Literal["compile", "link"] | None:
    """None for a call that is to run at once, as it is."""
    files, names = command.values(""), {option.name for option in command.options}
    is_trial = _TRIAL_FOLDER.search(str(folder / command.output))
    has_stream = any(map(_STREAM.match, [*files, *names, command.output, command.depfile]))
    if not files or names & _ONLY_ANSWER or is_trial or has_stream:
        return None
    compiles = command.having(Role.COMPILE) or command.values("-x")
    return "compile" if compiles or {Path(f).suffix for f in files} & _SOURCE_SUFFIXES else "link"


def main_source(command: Command) -> str:
    """The value of an option that is not known looks like a file too."""
    sources = (file for file in command.values("") if Path(file).suffix in _SOURCE_SUFFIXES)
    return next(sources, command.source)
