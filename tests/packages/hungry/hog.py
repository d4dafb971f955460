"""A compiler launcher that first takes the MiB and seconds which its source's first line names."""

import os
import sys
import time

with open(sys.argv[-1]) as source:  # noqa: PTH123
    _, megabytes, seconds = source.readline().split()
held = []
for _ in range(int(megabytes) // 10):
    held.append(b"x" * (10 << 20))
    time.sleep(0.01)
time.sleep(float(seconds))
os.execvp(sys.argv[1], sys.argv[1:])
