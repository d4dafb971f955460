"""Run by path, as `python -I -S`, so that no environment slows it or changes what it imports.

CMake puts this in front of a shard's compile. The gate takes it off again, and does its work.
"""

import sys

sys.path.append(__file__.rsplit("/", 3)[0])

from kernshard.core.errors import exit_on_error

with exit_on_error():
    match sys.argv[1:]:
        case ["--isolate", objcopy, readelf, scope, raw, output]:
            from kernshard.driver.symbols import isolate

            isolate(raw, output, scope, objcopy, readelf)
        case ["--link", readelf, *command]:
            from kernshard.driver.link import link_checked

            status = link_checked(readelf, command)
            sys.exit(status if status >= 0 else 128 - status)  # as a shell tells of a signal
        case [objcopy, readelf, *command]:
            from kernshard.driver.shard import Binutils
            from kernshard.driver.ungated import compile_ungated

            sys.exit(compile_ungated(Binutils(sys.executable, objcopy, readelf), command))
