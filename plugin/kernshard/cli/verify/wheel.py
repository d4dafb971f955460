"""Checks that a wheel holds the planned images of each kernel, and no others."""

import re
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernshard.cli.verify.machine_code import Cuobjdump, plain, sections
from kernshard.core.errors import KernshardError
from kernshard.driver.shard.names import portable
from kernshard.shards.plan import Plan
from kernshard.spec import Key


def wheel_images(wheel: Path, cuobjdump: Cuobjdump) -> dict[str, set[str]]:
    """The images that each kernel has, in all of the wheel's binaries."""
    images = defaultdict(set)
    for binary in _binaries(wheel):
        listing = cuobjdump("-res-usage", "-ptx", binary)
        for kind, text in sections(listing, r"^Fatbin (elf|ptx) code:"):
            arch = re.findall(r"^arch = sm_(\w+)", text, re.M)[0]
            for name in re.findall(r"(?:^ Function |\.entry )([\w$]+)", text, re.M):
                images[portable(name)].add(plain(f"{'sm' if kind == 'elf' else 'compute'}_{arch}"))
    return images


def _binaries(wheel: Path) -> Iterator[str]:
    """Its programs and libraries, unpacked for as long as the loop lasts."""
    try:
        with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as scratch:
            for member in archive.infolist():
                with archive.open(member) as stream:
                    is_binary = stream.read(8).startswith((b"\x7fELF", b"!<arch>"))
                if is_binary:
                    yield archive.extract(member, scratch)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise KernshardError(f"{wheel}: this is not a whole wheel: {error}") from None


def check_wheel(
    plan: Plan, kernels: Mapping[tuple[str, Key], list[str]], found: Mapping[str, set[str]]
) -> list[str]:
    """`kernels` names the kernels of each family's keys. Returns the faults."""
    planned: dict[str, set[str]] = defaultdict(set)
    users = {}
    for shard in plan.shards:
        for key in shard.keys:
            for name in map(portable, kernels.get((shard.family.name, key), ())):
                planned[name] |= {plain(str(image)) for image in shard.images}
                users[name] = f"{shard.family.name} ({shard.family.key_text(key)})"
    faults = []
    for name, images in planned.items():
        actual = found.get(name, set())
        for what, wrong in (("lacks", images - actual), ("has unplanned", actual - images)):
            if wrong:
                faults.append(f"in the wheel, {users[name]} {what} {', '.join(sorted(wrong))}")
    return faults
