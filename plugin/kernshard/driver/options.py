"""The options of GCC, clang and nvcc, and what each means for a compile.

An option is listed only if it makes the compiler read and write nothing but its usual files.
Any other is `UNKNOWN`, and its command is run as it stands.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    SOURCE = auto()
    OUTPUT = auto()
    COMPILE = auto()
    """Asks for an object file."""
    PATH = auto()
    """A file or folder for the preprocessor, or another name for a folder."""
    MACRO = auto()
    """Anything else that the preprocessor alone heeds."""
    DEPFILE = auto()
    ARCHITECTURE = auto()
    THREADS = auto()
    PLACES = auto()
    """Puts file names and line numbers into the object."""
    OTHER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Dialect:
    valued: dict[str, tuple[str, Role]]
    """The options that take a value: each spelling's first name and role."""
    joined: re.Pattern[str]
    """An option with its value in one word."""
    flags: list[tuple[re.Pattern[str], Role]]
    """The other options. The first that matches counts."""
    aliases: dict[str, str]
    """The first name of some flags."""


def _valued(table: dict[Role, str]) -> dict[str, tuple[str, Role]]:
    """In the table, `|` joins the spellings of one option."""
    return {
        spelling: (entry.partition("|")[0], role)
        for role, entries in table.items()
        for entry in entries.split()
        for spelling in entry.split("|")
    }


def _flags(table: dict[Role, str]) -> list[tuple[re.Pattern[str], Role]]:
    return [(re.compile("|".join(patterns.split())), role) for role, patterns in table.items()]


_PLAIN_F_OPTIONS = """
    PIC PIE pic pie plt common exceptions non-call-exceptions rtti permissive char8_t concepts
    coroutines aligned-new sized-deallocation ms-extensions gnu89-inline gnu-unique openmp(=\\w+)?
    openmp-simd visibility=\\w+ visibility-inlines-hidden semantic-interposition function-sections
    data-sections (asynchronous-)?unwind-tables omit-frame-pointer stack-protector(-\\w+)?
    stack-clash-protection cf-protection(=\\w+)? strict-[a-z-]+ wrapv trapv (un)?signed-char
    short-(enums|wchar) fast-math (unsafe|finite)-math-[a-z]+ (associative|reciprocal)-math
    (rounding|trapping)-math math-errno fp-(contract|model)=\\w+ excess-precision=\\w+ cx-[a-z-]+
    tree-[a-z-]+ (slp-)?vectorize vect-cost-model=[a-z-]+ (unroll|peel|split|unswitch)-[a-z-]+
    inline[a-z=\\d-]* ipa-[a-z-]+ align-[a-z=:\\d]+ merge-[a-z-]+ builtin freestanding
    tls-model=[a-z-]+ abi-version=\\d+ clang-abi-compat=\\w+
    (template|constexpr|bracket)-[a-z-]+=\\d+
    keep-persistent-storage-variables dump-ipa-whole-program=stdout
    trivial-auto-var-init=\\w+ zero-call-used-regs=[a-z-]+ random-seed=.* lax-vector-conversions
    diagnostics-(color|urls|show)[a-z=-]* color-diagnostics (message-length|max-errors)=\\d+
    (error|macro-backtrace)-limit=\\d+ (input|exec)-charset=[\\w-]+ use-ld=\\w+
"""

GCC = Dialect(
    _valued(
        {
            Role.OUTPUT: "-o",
            Role.PATH: "-I -isystem -iquote -idirafter -include -imacros",
            Role.MACRO: "-D -U",
            Role.DEPFILE: "-MF -MT -MQ",
            Role.OTHER: "-x -B -L -l --param --sysroot -isysroot -target",
            Role.UNKNOWN: "-Xclang -Xassembler -Xpreprocessor -Xlinker -mllvm -include-pch -z",
        }
    ),
    re.compile(r"(-[IDUoxBLl]|-M[FTQ]|-i(?:system|quote|dirafter|nclude|macros))([^-].*)", re.S),
    _flags(
        {
            Role.COMPILE: "-c",
            Role.DEPFILE: "-MD -MMD -MP",
            Role.UNKNOWN: r"-Winvalid-pch -Wl,.* -Wa,(?!--noexecstack$).* -Wp,(?!-[DU][^,]*$).*",
            Role.MACRO: r"-Wp,.* -nostdinc(\+\+)?",
            Role.PATH: "-f(macro|file|debug)-prefix-map=.*",
            Role.PLACES: r"""
                -g(gdb)?[1-3]? -gdwarf(-\d)? -gz(=\w+)? -gline-tables-only -g(no-)?column-info
                -flto(=\w+)? -ffat-lto-objects -fsanitize(-recover|-trap)?=[a-z,-]+""",
            Role.OTHER: r"""
                -O\w* -std=[\w+]+ -W.* -w -pedantic(-errors)? -ansi -m[\w=.,+-]+ -pthread -pipe -g0
                -fno-[\w=,+-]+ --(param|sysroot|target|gcc-toolchain)=.* -stdlib=.*
                -Qunused-arguments """
            + f"-f({'|'.join(_PLAIN_F_OPTIONS.split())})",
        }
    ),
    {},
)
"""Also clang's."""

NVCC = Dialect(
    _valued(
        {
            Role.OUTPUT: "-o|--output-file",
            Role.PATH: "-I|--include-path -isystem|--system-include -include|--pre-include",
            Role.MACRO: "-D|--define-macro -U|--undefine-macro",
            Role.DEPFILE: "-MF|--dependency-output -MT|--dependency-target-name",
            Role.ARCHITECTURE: "-gencode|--generate-code -arch|--gpu-architecture -code|--gpu-code",
            Role.THREADS: "-t|--threads",
            Role.OTHER: """
                -x|--x -std|--std -O|--optimize -m|--machine -ccbin|--compiler-bindir
                -Xcompiler|--compiler-options -Xptxas|--ptxas-options -Xcudafe -Xfatbin -Xcicc
                -Xlinker|--linker-options -Xnvlink|--nvlink-options -L|--library-path -l|--library
                -rdc|--relocatable-device-code -maxrregcount|--maxrregcount -ftz|--ftz -fmad|--fmad
                -prec-div|--prec-div -prec-sqrt|--prec-sqrt -default-stream|--default-stream
                -Werror|--Werror -dopt|--dopt -Ofc|--Ofast-compile -cudart|--cudart
                -cudadevrt|--cudadevrt -compress-mode|--compress-mode -frandom-seed|--frandom-seed
                -diag-error|--diag-error -diag-suppress|--diag-suppress -diag-warn|--diag-warn
                -brief-diag|--brief-diagnostics -jtd|--jump-table-density
                -ftemplate-depth|--ftemplate-depth -target-dir|--target-directory
                -ftemplate-backtrace-limit|--ftemplate-backtrace-limit
                -static-global-template-stub|--static-global-template-stub
                -device-entity-has-hidden-visibility|--device-entity-has-hidden-visibility
                -device-stack-protector|--device-stack-protector""",
            Role.UNKNOWN: """
                -optf|--options-file -odir|--output-directory -keep-dir|--keep-dir -time|--time
                -split-compile|--split-compile -split-compile-extended|--split-compile-extended
                -fdevice-time-trace|--fdevice-time-trace -opt-info|--optimization-info
                -ldir|--libdevice-directory -e|--entries -sanitize|--sanitize
                -Xarchive|--archive-options -arbin|--archiver-binary -hls|--host-linker-script""",
        }
    ),
    re.compile(r"(-[IDUL]|-t(?=\d+$))(.+)", re.S),
    [
        *_flags(
            {
                Role.COMPILE: "-dc -dw",
                Role.PLACES: "-G --device-debug -lineinfo --generate-line-info --debug",
                Role.THREADS: "--?jobserver",
                Role.OTHER: r"""
                    --?forward-unknown-(to-host-compiler|to-host-linker|opts) --?use[_-]fast[_-]math
                    --?expt-relaxed-constexpr --?(expt-)?extended-lambda --?restrict --?no-compress
                    --?allow-unsupported-compiler --?extra-device-vectorization --disable-warnings
                    --W[a-z-]+ -res-usage --resource-usage -(no-)?err-no
                    --(no-)?display-error-number -noeh --no-exceptions --m64 --?shared
                    --?keep-device-functions""",
            }
        ),
        *GCC.flags,  # nvcc has these too, or passes them on
    ],
    {
        "--compile": "-c",
        "--device-c": "-dc",
        "--device-w": "-dw",
        "--generate-dependencies-with-compile": "-MD",
        "--generate-nonsystem-dependencies-with-compile": "-MMD",
        "--generate-dependency-targets": "-MP",
    },
)

KNOWN_VALUES = {
    name: re.compile(f"(?:(?:{'|'.join(patterns.split())})(?:[ ,]+|$))*")
    for name, patterns in {
        "-Xptxas": r"""
            -v --verbose -w -O\d -Werror --?warn(ing)?-[a-z-]+ --?disable-[a-z-]+
            -d[ls]cm=\w+ --def-(load|store)-cache=\w+ --?(maxrregcount|register-usage-level)=\d+
            --opt-level=\d --allow-expensive-optimizations=\w+ --?fmad=\w+ --?suppress-[a-z-]+""",
        "-Xcudafe": r"--diag_[a-z]+=\w+ --display_error_number --promote_warnings \w+",
        "-Xfatbin": r"--?compress(-all|-mode=\w+|=\w+)",
        "-Xcicc": r"-O\d",
    }.items()
}
"""What nvcc may pass on to its own tools. The host compiler's options are judged in its step."""
