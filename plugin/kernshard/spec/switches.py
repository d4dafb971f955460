"""Text that CMake reads as true or false."""

import re

_OFF = re.compile(r"|0|OFF|NO|FALSE|N|IGNORE|(?:.*-)?NOTFOUND", re.I)


def is_off(text: str) -> bool:
    """As for `if(<variable>)`."""
    return bool(_OFF.fullmatch(text))
