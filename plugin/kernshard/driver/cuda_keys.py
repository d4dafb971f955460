"""What each of nvcc's steps reads, and how to make that the same from one build to the next."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from kernshard.driver.command import Command, spelled
from kernshard.driver.depfile import read_depfile
from kernshard.driver.digests import digest_of, file_digest
from kernshard.driver.dryrun import Listing
from kernshard.driver.host import HostCompiler, names_a_file
from kernshard.driver.options import Role
from kernshard.driver.reuse import Key
from kernshard.driver.steps import PREPROCESS, Context, Step
from kernshard.driver.text import Reach, Text, is_unchanged

_FILE_NAME, _PATH_NAME, _SEED = "--orig_src_file_name", "--orig_src_path_name", "--frandom-seed"
_FIRST_WITH_SEED = (12, 9)
_ASK_FOR_LINE_TABLES = {"-g", "-generate-line-info", "--debug_mode"}


def has_line_tables(listing: Listing) -> bool:
    return any(_ASK_FOR_LINE_TABLES.intersection(step.words) for step in listing.tools)


def reads_other_files(step: Step, folder: Path) -> bool:
    """A wrapper or nvcc's profile may have added such an option."""
    return any(
        names_a_file(word, folder)
        for before, word in pairwise(step.words)
        if before not in (_FILE_NAME, _PATH_NAME) and not word.startswith("--ident=")
    )


def with_steady_module_id(listing: Listing, command: Command, reach: Reach) -> Listing:
    """nvcc makes private names unique with the source's path and a process number.

    The object's path does that as well, and is the same in every build and checkout.
    """

    def steady(step: Step) -> Step:
        if _PATH_NAME not in step.words:
            return step
        words = list(step.words)
        place = words.index(_PATH_NAME) + 1
        # Other folders may have objects of this name, and a device link needs them told apart.
        is_linked = command.values("-dc") or command.value("-rdc") == "true"
        if reach < Reach.PLACES and not is_linked:
            words[place] = command.output
        if listing.version >= _FIRST_WITH_SEED and _SEED not in words:
            own_macros = [m for m in command.values("-D") if not m.startswith("__CUDA_ARCH_LIST__")]
            variant = digest_of(command.output, own_macros, words[place] if is_linked else "")
            words[1:1] = [_SEED, str(zlib.crc32(variant.encode()))]
        return replace(step, words=tuple(words))

    return replace(listing, steps=tuple(map(steady, listing.steps)))


def stub_preprocessing(listing: Listing, scratch: str) -> Step:
    """Shows what the host compiler will read beside the files of the other steps."""
    host, output = listing.host, f"{scratch}/stub.ii"
    options = spelled(host.lacking(Role.COMPILE, Role.OUTPUT, Role.SOURCE))
    headers = str(Path(__file__).with_name("stub_headers.h"))
    words = (host.program, "-E", *options, "-w", headers, "-o", output)
    return Step(PREPROCESS, words, listing.steps[-1].variables, writes=(output,))


def tool_and_arguments(step: Step, context: Context) -> tuple[object, ...]:
    digests, env = context.digests, {**context.env, **step.variables}
    program, *arguments = step.words
    if _FILE_NAME in arguments:  # its folder shows in messages alone
        place = arguments.index(_FILE_NAME) + 1
        arguments[place] = Path(arguments[place]).name
    libraries = Path(env.get("NVVMIR_LIBRARY_DIR", os.devnull)).glob("*.bc")
    return (
        digests.program(program, context.folder, env),
        [digests.data(file) for file in sorted(libraries)] if step.tool == "cicc" else [],
        arguments,
    )


def source_dates(texts: Mapping[str, Text], folder: Path) -> list[tuple[int, int]]:
    """ptxas puts a file's date and size into a cubin's line table, for debuggers to compare."""
    files = sorted({folder / name for text in texts.values() for name in text.files})
    return [(int(status.st_mtime), status.st_size) for status in map(Path.stat, files)]


@dataclass(frozen=True)
class Keys:
    """For one compile whose text has been preprocessed."""

    context: Context
    texts: Mapping[str, Text]
    """By the name of each file."""
    stub: Text
    reach: Reach
    dates: list[tuple[int, int]]
    """Empty if there are no line tables."""

    def of_step(self, step: Step) -> Key:
        texts = [self.texts[name] for name in step.reads if name in self.texts]
        files = [self.context.folder / name for name in step.reads if name not in self.texts]
        dates = self.dates if step.tool == "ptxas" else []
        fixed = (tool_and_arguments(step, self.context), list(map(file_digest, files)), dates)
        # cudafe++ hands every line marker on to the host compiler.
        reach = Reach.PLACES if step.tool == "cudafe++" else self.reach
        return Key(fixed, texts, reach if texts else Reach.TOKENS, step.words[1:])

    def of_object(self, command: Command, listing: Listing, compiler: HostCompiler) -> Key:
        """With this, a compile with nothing new needs none of the other outputs."""
        tools = [tool_and_arguments(step, self.context) for step in listing.tools]
        fixed = (tools, compiler.digest, spelled(listing.host.having(Role.MACRO)), self.dates)
        paths = (spelled(command.lacking(Role.THREADS)), listing.host.words)
        # The stub uses its headers' macros, so they count whole. `paths` says where they are.
        whole = self.stub.digests[Reach.LINES]
        stub = replace(self.stub, digests=(whole, whole, whole))
        return Key(fixed, [*self.texts.values(), stub], self.reach, paths)

    def dates_hold(self) -> bool:
        return not self.dates or self.dates == source_dates(self.texts, self.context.folder)

    def covers_host_step(self, depfile: str, scratch: str) -> bool:
        """Whether the host compiler, which wrote `depfile`, read only what the object's key has."""
        folder = self.context.folder
        read = [n for n in read_depfile(folder / depfile) if not n.startswith(f"{scratch}/")]
        known = {(folder / name).resolve() for name in self.stub.files}
        is_known = known.issuperset((folder / name).resolve() for name in read)
        return is_known and is_unchanged(self.stub, self.context) and self.dates_hold()
