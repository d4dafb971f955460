"""Reads and writes the Make rules in which a compiler lists the files that it read."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def read_depfile(file: Path) -> list[str]:
    """Nothing, if there is no such file."""
    try:
        text = os.fsdecode(file.read_bytes())
    except OSError:
        return []
    rule = text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    plain = rule.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$")
    return [word.replace("\0", " ") for word in plain.split()]


def write_depfile(file: Path, target: str, needs: Iterable[str], with_empty_rules: bool) -> None:
    """`needs` starts with the source. An empty rule lets Make go on when its header is gone."""
    words = [re.sub("[ #]", r"\\\g<0>", name).replace("$", "$$") for name in needs]
    text = f"{target} : " + " \\\n    ".join(words) + "\n"
    text += "".join(f"\n{word}:\n" for word in words[1:]) if with_empty_rules else ""
    file.write_bytes(os.fsencode(text))
