"""How the names in a spec become C++ names."""

import re

from kernshard.core.errors import KernshardError

# C++20's keywords, and the macros that compilers and the C library define under ordinary words.
_TAKEN = re.compile(
    r"""alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|char8_t
    |char16_t|char32_t|class|compl|concept|const|consteval|constexpr|constinit|const_cast|continue
    |co_await|co_return|co_yield|decltype|default|delete|do|double|dynamic_cast|else|enum|explicit
    |export|extern|false|float|for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept
    |not|not_eq|nullptr|operator|or|or_eq|private|protected|public|register|reinterpret_cast
    |requires|return|short|signed|sizeof|static|static_assert|static_cast|struct|switch|template
    |this|thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using|virtual
    |void|volatile|wchar_t|while|xor|xor_eq
    |EOF|INFINITY|NAN|NULL|errno|linux|std|stderr|stdin|stdout|unix""",
    re.VERBOSE,
)
MAX_NAME_LENGTH = 64


def identifier(text: str) -> str:
    """The C++ identifier for any text: `128x64` is `_128x64`, and `float` is `float_`."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
    if _TAKEN.fullmatch(name):
        return f"{name}_"
    return name if name[:1].isalpha() else f"_{name}"


def type_name(axis: str) -> str:
    """The name of an axis's enumeration: `head_dim` is `HeadDim`."""
    return "".join(part[:1].upper() + part[1:] for part in axis.split("_"))


def check_name(name: str, reserved: set[str]) -> None:
    """Refuse the name of a family or an axis unless C++ can use it as it is."""
    if name in reserved or _TAKEN.fullmatch(name):
        raise KernshardError(f"the name {name!r} is reserved; choose another")
    if not re.fullmatch(rf"[A-Za-z]\w{{0,{MAX_NAME_LENGTH - 1}}}", name, re.ASCII):
        raise KernshardError(
            f"{name!r} cannot be a C++ name\n"
            f"  Use up to {MAX_NAME_LENGTH} letters, digits and underscores, a letter first."
        )
