"""Run by path, as `python -I -S`, so that no environment slows it or changes what it imports.

CMake puts this in front of a shard's compile. The gate takes it off again, and does its work.
"""

import sys

sys.path.append(__file__.rsplit("/", 3)[0])

from kernshard.core.errors import exit_on_error, exit_status

with exit_on_error():
    match sys.argv[1:]:
        case ["--summarize", kept, *command]:
            from kernshard.driver.whole import summarize

            sys.exit(exit_status(summarize(kept, command)))
        case ["--link", readelf, *command]:
            from kernshard.driver.link import link_checked

            sys.exit(exit_status(link_checked(readelf, command)))
        case [scope, kind, linker, *command]:
            from kernshard.driver.shard.launcher import Launcher
            from kernshard.driver.ungated import compile_ungated

            sys.exit(compile_ungated(Launcher(scope, kind, linker), command))
