"""`kernshard tune` and `kernshard verify`, on kernels whose answers are known."""

import json
import re
import subprocess
import sys
import zipfile

import pytest
from support import kernshard

from kernshard.spec.costs import read_costs

pytestmark = pytest.mark.cuda
SAFE = "kind in ['same', 'constant', 'branch']"


def verify(project, *arguments):
    command = [sys.executable, "-m", "kernshard", "verify", project.root, "--json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == bool(result["faults"])
    return result


def test_verify_gives_each_kernel_a_verdict_and_finds_the_broken_ones(package):
    project = package("tiered")
    project.edit("pyproject.toml", SAFE, "step == 1")
    kernels = verify(project)["kernels"]
    on_86 = {k["key"]["kind"]: (k["verdict"], k["fault"]) for k in kernels if k["image"] == "sm_86"}
    assert on_86 == {
        "same": ("identical", None),
        "constant": ("constants only", None),
        "branch": ("different", None),
        "empty": ("different", "the kernel is empty: it writes nothing"),
        "trap": ("different", "the kernel only traps"),
        "host_list": ("identical", "the host code depends on the tiers (__CUDA_ARCH_LIST__)"),
    }
    assert len(kernels) == 6 * 3
    assert all(kernel["registers"] > 0 for kernel in kernels)


def test_verify_holds_a_wheel_to_the_plan(package):
    project = package("tiered")
    project.edit("pyproject.toml", SAFE, "kind == 'same'")
    project.wheel({"KERNSHARD_JOBS": "1"})
    wheel = next(project.work.glob("dist/*.whl"))
    assert "The wheel has exactly the planned images." in kernshard(
        "verify", project.root, "--wheel", wheel
    )
    faults = verify(project, "--wheel", wheel, "--archs", "75-real;89")["faults"]
    assert faults[:2] == [
        "in the wheel, cases (kind=same, step=1) lacks sm_89",
        "in the wheel, cases (kind=same, step=1) has unplanned sm_80, sm_86",
    ]


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:40] + bytes(20) + b[60:]])
def test_verify_refuses_a_damaged_wheel(package, tmp_path, damage):
    wheel = tmp_path / "damaged.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.so", b"\x7fELF" + bytes(range(256)))
    wheel.write_bytes(damage(wheel.read_bytes()))
    output = kernshard("verify", package("tiered").root, "--wheel", wheel, fails=True)
    assert output.startswith(f"error: {wheel}: this is not a whole wheel")


def test_tune_proposes_tiers_that_verify_finds_identical(package):
    project = package("tiered")
    output = kernshard("tune", project.root)
    assert re.search(r"75 \(in the spec\) .* 4 keys on 86", output)
    assert 'tiers = ["75", "86"]' in output
    project.edit("pyproject.toml", 'tiers = ["75"]', 'tiers = ["75", "86"]')
    assert {kernel["verdict"] for kernel in verify(project)["kernels"]} == {"identical"}

    costs = read_costs(project.root).families["cases"]
    assert costs.file.host > costs.instantiation.host > 0
    assert all(
        shard["predicted_bytes"] >= costs.file_bytes > 0 for shard in project.plan()["shards"]
    )


def test_tune_keeps_every_tier_when_the_host_code_reads_the_list(package):
    project = package("tiered")
    project.edit("pyproject.toml", SAFE, "kind == 'host_list' and step == 1")
    assert 'tiers = ["75", "80", "86"]' in kernshard("tune", project.root)
