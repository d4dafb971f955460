"""An isolated, cold `pip wheel` of benchmarks/shipped in Kernshard's layout and in one file."""

import sys
from statistics import median

from harness import ROOT, scratch_folder, timed

from kernshard.adapters.cmake.configure import LAYOUT

ROUNDS = 2

with scratch_folder() as scratch:
    pip = (sys.executable, "-m", "pip", "wheel", "--no-deps", "-f", scratch, "-w")
    timed(*pip, scratch, ROOT)
    seconds = {"kernshard": [], "one-file": []}
    for turn in range(ROUNDS):
        for layout, times in seconds.items():
            env = {LAYOUT: layout, "KERNSHARD_CACHE_DIR": scratch / f"{layout}-{turn}"}
            times.append(timed(*pip, scratch / "dist", ROOT / "benchmarks/shipped", **env))
            print(f"{layout}: {times[-1]:.1f} s", flush=True)
    print(f"{median(seconds['one-file']) / median(seconds['kernshard']):.2f}x")
