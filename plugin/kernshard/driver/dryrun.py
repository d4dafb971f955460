"""Reads the steps that `nvcc --dryrun` lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kernshard.core.arch import Image, parse_tier
from kernshard.driver.command import Command, parse_command
from kernshard.driver.options import Role
from kernshard.driver.steps import HOST, PREPROCESS, Step

_VARIABLE = re.compile(r"(\w+)=(.*)")
# The part of the shell's language that means the same without a shell.
_QUOTED = re.compile(r'"((?:[^"\\$`]|\\.)*)"' + r"|'([^']*)'")
_WORD = re.compile(rf"(?:[\w@%+=:,./-]|{_QUOTED.pattern})+")
_ENDING = re.compile(r"(?:cpp\d\.ii|cudafe1\.[a-z.]+|module_id|ptx|cubin|fatbin\.c)$")
_TOOLS = {"cudafe++", "cicc", "ptxas", "fatbinary"}
_UNREAD = (".cudafe1.c", ".cudafe1.gpu")  # cicc writes these for no one


@dataclass(frozen=True)
class Listing:
    """In nvcc's order, so that a step comes after those whose files it reads."""

    steps: tuple[Step, ...]
    host: Command
    """The last step."""
    version: tuple[int, ...]
    messages: str
    """What nvcc itself had to say."""

    @property
    def preprocessing(self) -> list[Step]:
        return [step for step in self.steps if step.tool == PREPROCESS]

    @property
    def tools(self) -> list[Step]:
        """The steps of nvcc's own programs."""
        return [step for step in self.steps if step.tool in _TOOLS]

    @property
    def images(self) -> set[Image]:
        """What goes into the fat binary."""
        made: dict[str, Image] = {}
        for step in self.steps:
            if step.tool == "cicc":
                tier = parse_tier(step.arch)
                made |= {name: Image(tier, True, tier) for name in self._ptx_of(step)}
            elif step.tool == "ptxas" and step.writes:
                made[step.writes[0]] = Image(made[step.reads[0]].tier, False, parse_tier(step.arch))
        packed = (name for step in self.steps if step.tool == "fatbinary" for name in step.reads)
        return {made[name] for name in packed if name in made}

    @property
    def ptx_files(self) -> list[str]:
        return [name for step in self.steps for name in self._ptx_of(step)]

    @staticmethod
    def _ptx_of(step: Step) -> list[str]:
        return [name for name in step.writes if name.endswith(".ptx")]


def read_listing(text: str, scratch: str, stem: str) -> Listing | None:
    """None unless every line is understood. `scratch` was nvcc's TMPDIR.

    Its temporary files get names that start with `stem`, and are the same in every build.
    """
    variables: dict[str, str] = {}
    commands, messages = [], ""
    for line in text.splitlines(keepends=True):
        listed = line.removeprefix("#$ ").rstrip("\n")
        if not line.startswith("#$ "):
            messages += line
        elif variable := _VARIABLE.fullmatch(listed):
            variables[variable[1]] = variable[2]
        elif not listed.startswith(("rm ", "-- Filter Dependencies --")):
            commands.append(_words(listed, variables))
    if not commands or not all(commands):
        return None

    temporary = re.compile(rf"({re.escape(scratch)}/)?(tmpxft_[0-9a-f]+_[0-9a-f]+-\d+_.*)")
    steps = list(_steps(commands, temporary, variables))
    names = _steady_names(steps, stem)
    if len(set(names.values())) < len(names) or not all(step.tool for step in steps):
        return None

    def renamed(word: str) -> str:
        return temporary.sub(lambda file: (file[1] or "") + names.get(file[2], file[2]), word)

    steps = [
        replace(
            step,
            words=tuple(map(renamed, step.words)),
            reads=tuple(f"{scratch}/{names[name]}" for name in step.reads),
            writes=tuple(f"{scratch}/{names[n]}" for n in step.writes if not n.endswith(_UNREAD)),
        )
        for step in steps
    ]
    host = parse_command(steps[-1].words, Path(), {})
    if [step.tool for step in steps].count(HOST) != 1 or not host.is_understood or host.launcher:
        return None
    version = re.findall(r"-D__CUDACC_VER_M(?:AJ|IN)OR__=(\d+)", text)[:2]
    return Listing(tuple(steps), host, tuple(map(int, version)), messages)


def _words(line: str, variables: dict[str, str]) -> list[str]:
    """Nothing, if only a shell can tell what the line means."""
    in_folder = line.startswith('"$CICC_PATH/')
    line = line.replace("$CICC_PATH", "", in_folder)
    if _WORD.sub("", line).strip():
        return []

    def unquoted(part: re.Match[str]) -> str:
        return part[2] if part[1] is None else re.sub(r'\\(["\\$`])', r"\1", part[1])

    program, *arguments = (_QUOTED.sub(unquoted, word[0]) for word in _WORD.finditer(line))
    return [variables.get("CICC_PATH", "") * in_folder + program, *arguments]


def _steps(
    commands: list[list[str]], temporary: re.Pattern[str], variables: dict[str, str]
) -> Iterator[Step]:
    """The first to name a file by its path writes it. A bare name only goes into an #include."""
    written: set[str] = set()
    for words in commands:
        files = [found[2] for found in map(temporary.search, words) if found and found[1]]
        tool = Path(words[0]).name
        arch = re.search(r" -arch[ =](\w+)", " ".join(words)) if tool in _TOOLS else None
        yield Step(
            tool if tool in _TOOLS else _host_tool(words),
            tuple(words),
            variables,
            arch[1] if arch else "",
            tuple(file for file in files if file in written),
            tuple(file for file in files if file not in written),
        )
        written.update(files)


def _host_tool(words: list[str]) -> str:
    command = parse_command(words, Path(), {})
    unknown = [option.name for option in command.having(Role.UNKNOWN)]
    if unknown == ["-E"]:
        return PREPROCESS
    return HOST if command.having(Role.COMPILE) else ""


def _steady_names(steps: list[Step], stem: str) -> dict[str, str]:
    """nvcc's own have its process number, and change when a target is added."""
    labels = {name: stem for step in steps for name in step.writes}
    for step in steps:
        if step.tool == "cicc":
            own = [name for name in (*step.reads, *step.writes) if not name.endswith("module_id")]
            labels |= dict.fromkeys(own, f"{stem}.{step.arch}")
        elif step.tool == "ptxas" and step.reads:
            labels |= dict.fromkeys(step.writes, f"{labels[step.reads[0]]}.{step.arch}")
    endings = {name: _ENDING.search(name) for name in labels}
    return {n: f"{labels[n]}.{ending[0] if ending else n}" for n, ending in endings.items()}
