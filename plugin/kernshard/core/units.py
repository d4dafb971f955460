"""Sizes and durations, as people write and read them."""

import re

from kernshard.core.errors import KernshardError

MIB = 1 << 20
GIB = 1 << 30
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})\s*(?:([kmgt])i?)?(b?)")
MOST_BYTES = 1 << 60


def parse_size(written: str | int) -> int:
    """Bytes. K, M, G and T are powers of 1,024, with or without B or iB."""
    match = _SIZE.fullmatch(str(written).strip().strip("\"'").lower())
    if not match:
        raise KernshardError(f'{written!r} is not a size\n  Write it like "12G" or "1.5 GiB".')
    number, prefix, unit = match.groups()
    size = int(float(number) * 1024 ** " kmgt".index(prefix or " "))
    if not 0 < size < MOST_BYTES:
        raise KernshardError("a size must be above zero, and below a million terabytes")
    if not prefix and not unit and size < MIB:
        raise KernshardError(f'{written!r} has no unit\n  Write "{number}G" or "{number}M".')
    return size


def format_size(size: float | None) -> str:
    if size is None:
        return "unknown"
    if size >= GIB:
        return f"{size / GIB:,.1f} GiB"
    if size >= MIB:
        return f"{size / MIB:.{0 if size >= 100 * MIB else 1}f} MiB"
    return f"{size / 1024:.0f} KiB"


def format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes >= 2 else f"{seconds:.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
