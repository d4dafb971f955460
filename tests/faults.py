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


@contextmanager
def unable_to_end(project):
    """While this lasts, a build of the project waits after its link, so a kill cannot miss it."""
    hold = project.root.with_name("hold")
    wait = f"sh -c [[while test -e '{hold}'; do sleep 0.02; done]]"
    step = f"add_custom_command(TARGET app POST_BUILD COMMAND {wait} VERBATIM)\n"
    if step not in (project.root / "CMakeLists.txt").read_text():
        project.append("CMakeLists.txt", step)
    hold.touch()
    try:
        yield
    finally:
        hold.unlink()


def kill_after(process, project, victim, lines):
    """SIGKILL "all", the "gate" or a program by name, once `process` has printed `lines` lines."""
    for _ in range(lines):
        process.stdout.readline()

    def chosen():
        with suppress(psutil.Error):
            first = psutil.Process(process.pid)
            family = [first, *first.children(recursive=True), *gates_of(project)]
            named = [p for p in family if p.name() == victim][:1]
            return {"all": family, "gate": gates_of(project)}.get(victim, named)

    victims = wait_until(chosen)
    assert victims, f"there was no {victim} to kill"
    for signal in (psutil.Process.suspend, psutil.Process.kill):
        for member in victims:
            with suppress(psutil.Error):
                signal(member)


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
