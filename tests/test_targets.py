import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import kernshard

from kernshard.core.arch import format_targets, parse_targets, torch_list
from kernshard.core.errors import KernshardError
from kernshard.core.machine import usable_cores
from kernshard.driver.toolchain.nvcc import inspect_nvcc
from kernshard.shards.targets import TORCH_FROM_BACKEND, requested_targets
from kernshard.spec import read_spec

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("8.0 8.6+PTX 9.0a", "80-real;86;90a-real"),
        ("80, 86", "80;86"),
        ("sm_80", "80"),
        ("80;;90;", "80;90"),
        ("90A", "90a"),
        ("'8.6 + ptx'\r\n", "86"),
        ("compute_90;10.0f", "90-virtual;100f-real"),
        ("90;80-virtual;80-REAL;90", "80;90"),
        ("100;100a", "100;100a"),
    ],
)
def test_spellings(typed, clean):
    assert format_targets(parse_targets(typed)) == clean


@pytest.mark.parametrize("typed", ["8", "Ampere", "80a", "90f", "80-rael", "8.6.1", "8,6"])
def test_what_is_not_a_target_is_refused(typed):
    with pytest.raises(KernshardError, match=r"is not a CUDA architecture|there is no"):
        parse_targets(typed)


@given(st.text("0189.af+PTX-realvirtu;, sm_"))
def test_any_text_is_refused_or_has_a_clean_spelling(text):
    try:
        targets = parse_targets(text)
    except KernshardError as error:
        assert "\n" in str(error) or "suffix" in str(error)
    else:
        assert parse_targets(format_targets(targets)) == targets


def test_each_source_of_targets_overrides_the_ones_after_it(package):
    project = package("images")
    project.append("pyproject.toml", "\n[tool.kernshard]\narchs = [7.5, 80]\n")
    assert project.plan()["targets"] == ["75-real", "80"]
    env = {}
    for name, value, target in [
        ("TORCH_CUDA_ARCH_LIST", "8.6+PTX", "86"),
        ("CUDAARCHS", "87", "87"),
        ("CMAKE_CUDA_ARCHITECTURES", "89", "89"),
        ("KERNSHARD_ARCHS", "90", "90"),
        ("CMAKE_ARGS", "-DCMAKE_CUDA_ARCHITECTURES=100", "100"),
    ]:
        env[name] = value
        assert project.plan(env=env)["targets"] == [target]
    assert project.plan("--archs", "120", env=env)["targets"] == ["120"]


@pytest.mark.parametrize("arguments", [[], ["--archs", "native"]])
def test_no_gpu_and_no_targets_says_how_to_name_them(package, arguments):
    message = kernshard("plan", package("images").root, *arguments, env=NO_GPU, fails=True)
    assert 'set CMAKE_CUDA_ARCHITECTURES="80;90"' in message


@pytest.mark.gpu
def test_the_gpu_that_is_present_is_the_last_resort(package):
    project = package("images")
    assert project.plan()["targets"] == project.plan("--archs", "native")["targets"] != []


@pytest.mark.cuda
def test_cuda_13_explains_the_targets_that_it_dropped(package):
    nvcc = inspect_nvcc(Path(os.environ["CUDACXX"]))
    if not nvcc.version.startswith("13."):
        pytest.skip(f"needs CUDA 13, and this is {nvcc.version}")
    message = kernshard("plan", package("images").root, "--archs", "70;80;101", fails=True)
    assert f"--archs: nvcc {nvcc.version} ({nvcc.path}) cannot build for 70\n" in message
    assert "Since CUDA 13, 101 is called 110." in message


@pytest.mark.cuda
def test_a_tier_that_nvcc_lacks_is_refused_only_if_it_is_used(package):
    project = package("pruned")
    project.edit("pyproject.toml", '["100a"]', '["20", "80"]')
    assert project.plan("--archs", "80")["shards"]
    message = kernshard("plan", project.root, "--archs", "75", fails=True)
    assert "families.blackwell.tiers: nvcc" in message


@pytest.mark.cuda
def test_all_major_has_one_ptx(package):
    targets = package("images").plan("--archs", "all-major")["targets"]
    assert {"80-real", "90-real"} < set(targets)
    assert "86-real" not in targets
    assert [target for target in targets if "-" not in target] == targets[-1:]


def test_a_plain_and_a_family_cubin_of_one_number_are_refused(package):
    message = kernshard("plan", package("images").root, "--archs", "100;100f", fails=True)
    assert "Keep 100f" in message


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}),
        (
            "3:cpu,cpuacct:/elsewhere",
            {"cpu,cpuacct/cpu.cfs_quota_us": "100", "cpu,cpuacct/cpu.cfs_period_us": "100"},
        ),
    ],
)
def test_a_cpu_quota_limits_the_cores(tmp_path, membership, files):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1


def test_pytorchs_list_is_written_for_it_and_never_read_back(tmp_path):
    written = torch_list(parse_targets("80-real;90a;100f-real;120-virtual"))
    assert written == "8.0;9.0a+PTX;10.0;12.0+PTX"
    (tmp_path / "kernshard.toml").write_text("archs = '100f'")
    spec = read_spec(tmp_path / "kernshard.toml", {})
    env = {"TORCH_CUDA_ARCH_LIST": written, TORCH_FROM_BACKEND: written}
    assert requested_targets(spec, env, "OFF", written).text == "100f"
    assert requested_targets(spec, env, "OFF", "8.6").text == "8.6"
