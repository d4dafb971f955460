"""Shows what was built, and what can run on this machine."""

from kernshard_sample import available, built

keys = built()
print(f"weight_only_linear: {len(keys)} kernels built")
for axis in keys[0] if keys else ():
    print(f"  {axis}:", *dict.fromkeys(key[axis] for key in keys))
print(f"{len(available())} of them can run on this machine's GPU, if it has one")
