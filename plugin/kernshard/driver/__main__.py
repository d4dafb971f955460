"""Run by path, as `python -I -S`, so that no environment slows it or changes what it imports."""

import sys

sys.path.append(__file__.rsplit("/", 3)[0])

from kernshard.core.errors import exit_on_error

with exit_on_error():
    if sys.argv[1] == "--link":
        from kernshard.driver.link import link_checked

        status = link_checked(readelf=sys.argv[2], command=sys.argv[3:])
    else:
        from kernshard.driver.shard import compile_shard

        status = compile_shard(objcopy=sys.argv[1], readelf=sys.argv[2], command=sys.argv[3:])
    sys.exit(status if status >= 0 else 128 - status)  # as a shell tells of a signal
