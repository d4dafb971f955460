"""Rewrites the paths in a command that differ from one build to the next."""

import os
from collections.abc import Mapping
from pathlib import Path

from kernshard.driver.command import Command
from kernshard.driver.options import Role


def with_steady_paths(command: Command, folder: Path, roots: Mapping[str, Path]) -> Command:
    """`roots` gives, for each folder with such a name, a way to it that has a steady one.

    Paths within those folders then go that way, starting at `folder`.
    """

    def steady(path: str) -> str:
        within = [root for root in roots if f"{path}/".startswith(f"{root}/")]
        if not within:
            return path
        root = max(within, key=len)
        rest = path.removeprefix(root)
        # Ninja resolves `..` as text, so it would look for such headers beside the link.
        if os.path.normpath(f".{rest}").startswith(".."):
            return path
        return f"{os.path.relpath(roots[root], folder)}{rest}".removeprefix("./")

    return command.with_options(
        option.with_value(steady(option.value))
        if option.role in (Role.PATH, Role.SOURCE)
        else option
        for option in command.options
    )


def make_link(link: Path, target: Path) -> Path:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    return link
