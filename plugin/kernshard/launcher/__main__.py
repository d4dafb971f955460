"""Run by path, as `python -I -S`, so that no environment slows it or changes what it imports."""

import sys

sys.path.append(__file__.rsplit("/", 3)[0])

from kernshard.errors import exit_on_error
from kernshard.launcher.shard import compile_shard

with exit_on_error():
    sys.exit(compile_shard(objcopy=sys.argv[1], readelf=sys.argv[2], command=sys.argv[3:]))
