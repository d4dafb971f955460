import os
import shutil
import sys
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings
from support import ROOT, Project, run

from kernshard.driver.toolchain.gpu import present_gpus
from kernshard.driver.toolchain.nvcc import find_nvcc
from kernshard.driver.toolchain.wheels import assemble_toolkit
from kernshard.shards.targets import ARCH_VARIABLES
from kernshard.spec.settings import JOB_VARIABLES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not present_gpus():
        pytest.skip("runs kernels, and this machine has no NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No setting of the developer's reaches a test, and no test touches their cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("KERNSHARD_") or name in ARCH_VARIABLES + JOB_VARIABLES:
                patch.delenv(name)
        cache = tmp_path_factory.mktemp("cache")
        patch.setenv("KERNSHARD_CACHE_DIR", str(cache))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("CUDACXX", str(find_nvcc(os.environ, {}) or assemble_toolkit(cache)))
        yield


@pytest.fixture(autouse=True)
def empty_store(clean_environment, tmp_path_factory):
    """What one test has compiled must not make another's build warm."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNSHARD_CACHE_DIR", str(tmp_path_factory.getbasetemp() / uuid4().hex))
        yield


@pytest.fixture
def package(tmp_path):
    """Copies a project of tests/packages to where a test can edit it."""

    def copy(name, folder="project"):
        return Project(shutil.copytree(ROOT / "tests/packages" / name, tmp_path / folder))

    return copy


@pytest.fixture(scope="session")
def wheelhouse(tmp_path_factory):
    """A folder with Kernshard's wheel, built from its sdist, for isolated builds to find."""
    folder = tmp_path_factory.mktemp("wheelhouse")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    next(folder.glob("*.tar.gz")).unlink()
    return folder
