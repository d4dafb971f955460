"""Reads the options of Ninja and Make."""

import re
from collections.abc import Iterable, Mapping, Sequence


def options_of(name: str, command: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Of a running tool. Make tells them in the environment, its single letters with no dash."""
    if "make" in name:
        return f"-{env.get('MAKEFLAGS', '').partition(' -- ')[0]}".split()
    return list(command[1:])


def keeps_going(options: Iterable[str]) -> bool:
    return any(re.match(r"--keep-going|-[BdeiLnpqrRsvw]*k", option) for option in options)


def asked_jobs(options: Iterable[str]) -> int | None:
    asked = re.findall(r"(?:^| )-j ?(\d+)", " ".join(options))
    return int(asked[-1]) or None if asked else None
