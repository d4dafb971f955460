"""Drives real projects, as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

from kernshard.adapters.workspace import workspace_of
from kernshard.core.records import read_report
from kernshard.driver.toolchain.wheels import wheel_program
from kernshard.spec.project import spec_near

ROOT = Path(__file__).parents[1]
GENERATORS = ["Ninja", "Ninja Multi-Config", "Unix Makefiles"]


def run(*command, env=None, cwd=None, fails=False):
    """Run a command, check that it ends as expected, and return all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert bool(done.returncode) == fails, done.stdout[-6000:]
    assert not re.search(r'File ".*/kernshard/.*", line', done.stdout), done.stdout[-6000:]
    return done.stdout


def kernshard(*arguments, **options):
    return run(sys.executable, "-m", "kernshard", *arguments, **options)


def built_images(binary):
    """How many cubins (`sm_80`) and PTX files (`compute_80`) cuobjdump finds, by name."""
    tool = wheel_program("cuobjdump") or "cuobjdump"
    found = re.findall(r"^(ELF|PTX) file .*\.sm_(\w+)\.", run(tool, "-lelf", "-lptx", binary), re.M)
    return Counter(f"{'sm' if kind == 'ELF' else 'compute'}_{arch}" for kind, arch in found)


def planned_images(plan):
    return Counter(g.split("code=")[1] for shard in plan["shards"] for g in shard["gencodes"])


class Project:
    def __init__(self, root, work=None):
        self.root = Path(root)
        self.work = work or self.root.with_name(f"{self.root.name} out")
        self.build_dir = self.work / "build"
        self.prefix = []
        """What its builds are run through."""

    def edit(self, file, old, new):
        text = (self.root / file).read_text()
        assert old in text
        (self.root / file).write_text(text.replace(old, new))

    def append(self, file, text):
        with (self.root / file).open("a") as stream:
            stream.write(text)

    def plan(self, *arguments, **options):
        return json.loads(kernshard("plan", self.root, "--json", *arguments, **options))

    def configure(self, *arguments, generator="Ninja", **options):
        root = f"-DKernshard_ROOT={kernshard('cmake-dir').strip()}"
        folders = ("-S", self.root, "-B", self.build_dir)
        return run(*self.prefix, "cmake", *folders, "-G", generator, root, *arguments, **options)

    def build(self, *arguments, **options):
        return run(*self.prefix, "cmake", "--build", self.build_dir, "-j2", *arguments, **options)

    def compiled(self, **options):
        """Build, and return the names of the source files that were compiled."""
        return set(re.findall(r"Building \w+ object .*/(.*)\.o$", self.build(**options), re.M))

    def built(self, name):
        """A file of the build, wherever the generator puts it."""
        return next(file for file in self.build_dir.rglob(name) if file.is_file())

    def configured_plan(self):
        return json.loads(self.built("plan.json").read_text())

    def pip_wheel(self, *arguments, wheelhouse=None, **options):
        """Isolated if there is a `wheelhouse` to take Kernshard from."""
        isolation = ["--find-links", wheelhouse] if wheelhouse else ["--no-build-isolation"]
        pip = (sys.executable, "-m", "pip", "wheel", "-v", "--no-deps", *isolation)
        return run(*pip, "--wheel-dir", self.work / "dist", *arguments, self.root, **options)

    def backend(self, env=None, **options):
        """Start the build backend alone, as pip would after it has set things up."""
        program = f"import kernshard.build as b; b.build_wheel({str(self.work / 'dist')!r})"
        return subprocess.Popen(
            [*self.prefix, sys.executable, "-c", program],
            cwd=self.root,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def wheel(self, env=None, fails=False, report=True):
        """Build through the backend, and return the report. `output` gets what was printed."""
        process = self.backend(env)
        self.output = process.communicate()[0]
        assert bool(process.returncode) == fails, self.output[-6000:]
        assert "Traceback" not in self.output, self.output[-6000:]
        return self.report() if report else None

    def rebuilt(self, env=None):
        """Build through the backend, and return the stems of the files that were compiled."""
        return {Path(job.source).stem for job in self.wheel(env).jobs if not job.cached}

    def workspace(self):
        return workspace_of(spec_near(self.root, os.environ))

    def report(self):
        return read_report(self.workspace().report_folder / "report.json")

    def unpacked(self):
        """The folder into which the wheel has been unpacked."""
        site = self.work / "site"
        shutil.rmtree(site, ignore_errors=True)
        with zipfile.ZipFile(next((self.work / "dist").glob("*.whl"))) as wheel:
            for member in wheel.infolist():
                Path(wheel.extract(member, site)).chmod(0o755)
        return site
