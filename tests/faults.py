"""Makes things go wrong around the project `quick`, and knows what it must print."""

import os
import random
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import run


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


class Editor:
    """Seeded edits to its header, its spec and the input of its custom command."""

    def __init__(self, project, seed):
        self.project, self.chance = project, random.Random(seed)
        self.values = {"value.h": 100, "made.txt": 200, "pyproject.toml": [1, 2]}

    def edit(self, backdated=False, name=None):
        name = name or self.chance.choice(list(self.values))
        is_spec = name == "pyproject.toml"
        new = self.chance.sample(range(1, 6), 2) if is_spec else self.chance.randrange(100, 999)
        before = (self.project.root / name).stat()
        self.project.edit(name, str(self.values[name]), str(new))
        self.values[name] = new
        if backdated:
            os.utime(self.project.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    @property
    def expected(self):
        offset, made, keys = self.values.values()
        return " ".join(map(str, [*(key + offset for key in keys), made])) + "\n"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def is_gone(process):
    def has_ended():
        with suppress(psutil.Error):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return wait_until(has_ended, 20)


def gates_of(project):
    processes = psutil.process_iter(["cmdline"])
    return [
        p for p in processes if {"_gate", str(project.build_dir)} <= set(p.info["cmdline"] or ())
    ]


def kill_at(process, project, victim, delay):
    """SIGKILL "all", the "first", the "gate" or a program by name, once `delay` has passed.

    Returns whether there was one to kill before `process` ended.
    """
    time.sleep(delay)
    while process.poll() is None:
        with suppress(psutil.Error):
            first = psutil.Process(process.pid)
            family = [first, *first.children(recursive=True), *gates_of(project)]
            chosen = {"all": family, "first": [first], "gate": gates_of(project)}.get(victim)
            if chosen is None:
                chosen = [p for p in family if p.name() == victim][:1]
            for signal in (psutil.Process.suspend, psutil.Process.kill):
                for member in chosen:
                    with suppress(psutil.Error):
                        signal(member)
            if chosen:
                return True
        time.sleep(0.005)
    return False


class Mounts:
    """A mount namespace that lasts over several commands."""

    def __init__(self, holder):
        self._enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", str(holder)]

    def run(self, *command):
        return run(*self._enter, *command)

    def host(self, project):
        """From now on the project is built in here."""
        project.prefix = [*self._enter, "env", "-C", str(project.root)]

    def make_read_only(self, folder):
        self.run("mount", "--bind", "-o", "ro", folder, folder)

    def add_disk(self, folder):
        folder.mkdir(parents=True)
        self.run("mount", "-t", "tmpfs", "-o", "size=16m", "none", folder)

    @contextmanager
    def filled(self, disk, but):
        """Leaves `but` bytes free on a disk from `add_disk`."""
        free = int(self.run("stat", "-f", "-c", "%a", disk)) * os.sysconf("SC_PAGESIZE")
        self.run("fallocate", "-l", free - but, disk / "ballast")
        yield
        self.run("rm", disk / "ballast")


@contextmanager
def mount_namespace():
    script = "mount -t tmpfs none /mnt && umount /mnt && echo && read _"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"needs a mount namespace: {holder.stderr.read().decode()}")
        yield Mounts(holder.pid)
