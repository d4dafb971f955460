"""Runs single commands through the driver, and beside it through the compiler alone."""

import asyncio
import os
import re
import subprocess
import time
from dataclasses import dataclass

from support import run

from kernshard.driver.command import parse_command
from kernshard.driver.compile import Compile, run_compile
from kernshard.driver.digests import Digests
from kernshard.driver.steps import PREPROCESS, QUERY, Context, Result
from kernshard.driver.store import Store
from kernshard.driver.toolchain.wheels import wheel_program

_DIGESTS = Digests()  # as within one build, where the tools are read once


@dataclass
class Outcome:
    status: int
    messages: str
    ran: list[str]
    """Sorted, and without the preprocessor."""


class Folder:
    def __init__(self, path, store):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        store.mkdir(exist_ok=True)
        self.store = Store(store, 2**30)
        self.after_step = lambda _: None

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        if text.startswith("#!"):
            file.chmod(0o755)
        return file

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def read(self, name):
        return (self.path / name).read_bytes()

    def plain(self, *words, **variables):
        result = self._call([str(word) for word in words], variables)
        return Outcome(result.status, (result.out + result.err).decode(), [])

    def driven(self, *words, **variables):
        ran, env = [], os.environ | variables

        async def run_step(step):
            result = await asyncio.to_thread(self._call, step.words, variables | step.variables)
            if step.tool not in (QUERY, PREPROCESS):
                ran.append(f"{step.tool} {step.arch}".strip())
            self.after_step(step)
            return result

        command = parse_command([str(word) for word in words], self.path, env)
        context = Context(self.path, env, run_step, _DIGESTS, self.store, time.time_ns())
        result = asyncio.run(run_compile(Compile(command), context))
        return Outcome(result.status, (result.out + result.err).decode(), sorted(ran))

    def _call(self, words, variables):
        env = os.environ | variables
        done = subprocess.run(words, cwd=self.path, env=env, capture_output=True)
        return Result(done.returncode, done.stdout, done.stderr)


def _without_module_ids(text):
    """nvcc itself makes these anew for each path, or each compile."""
    text = re.sub(r"\d+(?=_GLOBAL__N_|_INTERNAL_|__device_stub__)|(?<=__nv_static_)\d+", "", text)
    return re.sub(r"_[0-9a-f]{8}_4_k_cu_[0-9a-f]{8}(?:_\d+?(?=6hidden|\D))?", "", text)


def device_code(file):
    """Every instruction of every cubin, and the PTX."""
    tools = {"NVDISASM_PATH": str(wheel_program("nvdisasm").parent)}
    listing = run(wheel_program("cuobjdump"), "-sass", "-ptx", "-res-usage", file, env=tools)
    return _without_module_ids(listing)


def host_code(file):
    """The instructions, and what they refer to."""
    listing = run("objdump", "--disassemble", "--reloc", file).partition("Disassembly")[2]
    return _without_module_ids(re.sub(r"_GLOBAL__sub_I_\S*", "", listing))
