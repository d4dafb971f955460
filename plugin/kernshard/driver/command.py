"""One compiler call, parsed once. Nothing else reads a compiler's command line."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from kernshard.driver.options import GCC, KNOWN_VALUES, NVCC, Dialect, Role

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_COMPILER = re.compile(r"(?:[\w.-]+-)?(nvcc|gcc|g\+\+|cc|c\+\+|clang(?:\+\+)?)(?:-[\d.]+)?")
_ONLY_NVCCS = re.compile(r"--?forward-unknown-to-host-compiler$|-gencode\b|--generate-code\b")
_CACHES = {"ccache", "sccache", "distcc", "icecc"}
_LANGUAGES = {".c": "c", ".cu": "cu"} | dict.fromkeys([".cc", ".cpp", ".cxx", ".c++", ".C"], "c++")
# Single quotes mean nothing to nvcc.
_OPTIONS_FILE_WORD = re.compile(r'(?:[^\s"\\]|\\.|"(?:[^"\\]|\\.)*")+', re.S | re.A)
_DEEPEST_OPTIONS_FILE = 15


@dataclass(frozen=True)
class Option:
    """An option with its value, or a source file, whose name is empty."""

    name: str
    value: str
    role: Role
    words: tuple[str, ...]
    """As it was written. The last word ends in the value."""

    def with_value(self, value: str) -> "Option":
        last = self.words[-1].removesuffix(self.value) + value
        return replace(self, value=value, words=(*self.words[:-1], last))


@dataclass(frozen=True)
class Command:
    launcher: tuple[str, ...]
    """What stands in front of the compiler."""
    program: str
    is_nvcc: bool
    options: tuple[Option, ...]
    """With those from options files and from nvcc's variables in their places."""
    written: tuple[str, ...] | None
    """The arguments as the build gave them, unless they have been changed since."""

    @property
    def words(self) -> tuple[str, ...]:
        """The command to run, with `variables`."""
        arguments = spelled(self.options) if self.written is None else self.written
        return (*self.launcher, self.program, *arguments)

    @property
    def variables(self) -> dict[str, str]:
        """Keeps nvcc from adding the options that `words` holds already."""
        return dict.fromkeys(FLAG_VARIABLES, "") if self.is_nvcc and self.written is None else {}

    def having(self, *roles: Role) -> list[Option]:
        return [option for option in self.options if option.role in roles]

    def lacking(self, *roles: Role) -> list[Option]:
        return [option for option in self.options if option.role not in roles]

    def values(self, name: str) -> list[str]:
        """One for each time that the option is given. A flag's is empty."""
        return [option.value for option in self.options if option.name == name]

    def value(self, name: str) -> str:
        """The last, which is the one that counts."""
        return ["", *self.values(name)][-1]

    def with_options(self, options: Iterable[Option]) -> "Command":
        options = tuple(options)
        return self if options == self.options else replace(self, options=options, written=None)

    def with_output(self, file: str) -> "Command":
        return self._with_value("-o", file)

    def with_source(self, file: str) -> "Command":
        return self._with_value("", file)

    def with_depfile(self, file: str) -> "Command":
        return self._with_value("-MF", file)

    def _with_value(self, name: str, value: str) -> "Command":
        return self.with_options(
            option.with_value(value) if option.name == name else option for option in self.options
        )

    @cached_property
    def source(self) -> str:
        return self.value("")

    @cached_property
    def output(self) -> str:
        return self.value("-o")

    @property
    def written_files(self) -> list[str]:
        """The output, or else what the compiler writes by default. There is at least one."""
        objects = [f"{Path(file).stem}.o" for file in self.values("") if self.having(Role.COMPILE)]
        return [self.output] if self.output else objects or ["a.out"]

    @property
    def language(self) -> str:
        """`c`, `c++` or `cu`; anything else is another language."""
        return self.value("-x") or _LANGUAGES.get(Path(self.source).suffix, "")

    @property
    def is_cuda(self) -> bool:
        return self.is_nvcc and self.language == "cu"

    @property
    def depfile(self) -> str:
        if not (self.values("-MD") or self.values("-MMD")):
            return ""
        return self.value("-MF") or os.path.splitext(self.output)[0] + ".d"  # noqa: PTH122 - may be empty

    @cached_property
    def cache(self) -> str:
        """The ccache, sccache, distcc or icecc that the command names, also by a link."""
        return next(filter(None, map(_cache_behind, (*self.launcher, self.program))), "")

    @property
    def is_understood(self) -> bool:
        """Whether it makes one object file from one source, with known options alone."""
        return (
            self.language in ({"cu"} if self.is_nvcc else {"c", "c++"})
            and bool(self.having(Role.COMPILE))
            and not self.having(Role.UNKNOWN)
            and len(self.values("")) == len(self.values("-o")) == 1
            and not self.output.startswith(("/dev/null", "/dev/std", "/dev/fd/", "-"))
        )

    def threads(self, cores: int) -> int:
        """How many `--threads` asks for and can use: one for each architecture at most."""
        asked = self.value("-t") if self.is_nvcc else ""
        codes = " ".join(o.value.rpartition("code=")[2] for o in self.having(Role.ARCHITECTURE))
        architectures = len(set(re.findall(r"\d+", codes)))
        return min(int(asked) or cores, architectures or cores) if asked.isdecimal() else 1


def spelled(options: Iterable[Option]) -> tuple[str, ...]:
    return tuple(word for option in options for word in option.words)


def parse_command(words: Sequence[str], folder: Path, env: Mapping[str, str]) -> Command:
    """`folder` and `env` are those that it runs in."""
    place = _place_of_compiler(words)
    program, arguments = words[place], tuple(words[place + 1 :])
    named = _COMPILER.fullmatch(program.rpartition("/")[2])
    is_nvcc = named[1] == "nvcc" if named else any(map(_ONLY_NVCCS.match, arguments))
    # nvcc's variables have no quoting.
    before, after = (env.get(name, "").split() if is_nvcc else [] for name in FLAG_VARIABLES)
    dialect = NVCC if is_nvcc else GCC
    options = list(_with_files_read([*before, *arguments, *after], dialect, folder, 0))
    # With -include this marks a precompiled header. Meson gives it to every file.
    if not any(option.name == "-include" for option in options):
        options = [replace(o, role=Role.OTHER) if o.name == "-Winvalid-pch" else o for o in options]
    return Command(tuple(words[:place]), program, is_nvcc, tuple(options), arguments)


def parse_options(arguments: Iterable[str], dialect: Dialect) -> Iterator[Option]:
    """Options files are left unread."""
    remaining = iter(arguments)
    for word in remaining:
        if word in dialect.valued and (value := next(remaining, None)) is not None:
            name, role = dialect.valued[word]
            yield _judged(Option(name, value, role, (word, value)))
        else:
            yield _one_word(word, dialect is NVCC)


@lru_cache(maxsize=4096)
def _one_word(word: str, is_nvcc: bool) -> Option:
    dialect = NVCC if is_nvcc else GCC
    spelling, equals, value = word.partition("=")
    if not word.startswith(("-", "@")):
        return Option("", word, Role.SOURCE, (word,))
    if not (is_nvcc and equals and spelling in dialect.valued):
        joined = dialect.joined.fullmatch(word)
        spelling, value = joined.groups() if joined else ("", "")
    if spelling:
        name, role = dialect.valued[spelling]
        return _judged(Option(name, value, role, (word,)))
    name = dialect.aliases.get(word, word)
    role = next((role for flag, role in dialect.flags if flag.fullmatch(name)), Role.UNKNOWN)
    return Option(name, "", role, (word,))


def _judged(option: Option) -> Option:
    known = KNOWN_VALUES.get(option.name)
    is_known = not known or known.fullmatch(option.value.strip('"'))
    return option if is_known else replace(option, role=Role.UNKNOWN)


def _with_files_read(
    arguments: Iterable[str], dialect: Dialect, folder: Path, depth: int
) -> Iterator[Option]:
    """A file that cannot be read stays an unknown option, for the compiler to complain of."""
    for option in parse_options(arguments, dialect):
        try:
            held = _held_by(option, dialect, folder) if depth < _DEEPEST_OPTIONS_FILE else None
        except (OSError, ValueError):
            held = None
        if held is None:
            yield option
        else:
            yield from _with_files_read(held, dialect, folder, depth + 1)


def _held_by(option: Option, dialect: Dialect, folder: Path) -> list[str] | None:
    """The arguments in the files that the option names, if it is one for that."""

    def text(name: str) -> str:
        return os.fsdecode((folder / name).read_bytes())

    if option.name == "-optf":
        words = (
            w for name in option.value.split(",") for w in _OPTIONS_FILE_WORD.findall(text(name))
        )
        return [re.sub(r"\\(.)", r"\1", word, flags=re.S).replace('"', "") for word in words]
    if dialect is GCC and option.name.startswith("@"):
        lexer = shlex.shlex(text(option.name[1:]), posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escapedquotes = True, "", "\"'"
        return list(lexer)
    return None


def _place_of_compiler(words: Sequence[str]) -> int:
    """The first word that is named like a compiler, or else the last before the options."""
    for place, word in enumerate(words):
        is_value = place and (words[place - 1] in GCC.valued or words[place - 1] in NVCC.valued)
        is_program = not word.startswith("-") and "=" not in word and not is_value
        if is_program and _COMPILER.fullmatch(word.rpartition("/")[2]):
            return place
    starts = (place for place, word in enumerate(words) if place and word.startswith(("-", "@")))
    return next(starts, 1) - 1


@lru_cache(maxsize=256)
def _cache_behind(word: str) -> str:
    name = Path(os.path.realpath(word) if word.startswith("/") else word).name
    return name if name in _CACHES else ""
