import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import kernshard

from kernshard.core.arch import Arch, Target, parse_targets
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.describe import plan_json
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec.costs import Costs, FamilyCosts
from kernshard.spec.family_reader import read_family

DEVICES = [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121]
ARCHS = [
    *(Arch(number) for number in DEVICES),
    *(Arch(number, "a") for number in DEVICES if number >= 90),
    *(Arch(number, "f") for number in DEVICES if number >= 100),
]
any_target = st.builds(
    lambda arch, kinds: Target(arch, *kinds),
    st.sampled_from(ARCHS),
    st.sampled_from([(True, True), (True, False), (False, True)]),
)
any_tiers = st.lists(st.sampled_from(ARCHS), min_size=1, max_size=4, unique=True)


def family(name="gemm", **table):
    defaults = {"definitions": ["<gemm.h>"], "function": "f<{{ n }}>", "signature": "void()"}
    return read_family(name, defaults | {"axes": {"n": [1]}} | table, Path(), name)


def images(targets, tiers, **table):
    plan = make_plan([family(tiers=[str(tier) for tier in tiers], **table)], targets, 1)
    return [image for shard in plan.shards for image in shard.images]


def runs_on(arch, is_ptx, device):
    """NVIDIA's compatibility rules, written apart from the code under test."""
    if arch.suffix == "a":
        return device == arch.number
    if is_ptx and not arch.suffix:
        return device >= arch.number
    return device >= arch.number and device // 10 == arch.number // 10


@pytest.mark.parametrize(
    ("targets", "tiers", "expected"),
    [
        ("75-real;86", "75 80", "75>sm_75 80>sm_86 80>compute_80"),
        ("80-virtual", "75 80", "80>compute_80"),
        ("90", "80 90a", "90a>sm_90a 80>compute_80"),
        ("90;120", "90a", "90a>sm_90a"),
        ("100f-real", "80", "80>sm_100"),
        ("103-real;120-real", "80 100f", "100f>sm_103f 80>sm_120"),
        ("100-real", "80 100a", "100a>sm_100a 80>sm_100"),
        ("100a-real", "100 100f 100a", "100a>sm_100a"),
        ("100-real", "100 100f", "100f>sm_100f"),
        ("89-real", "80 87", "87>sm_89"),
        ("90a-virtual", "80 90a", "90a>compute_90a"),
        ("100;100a", "", "100>sm_100 100>compute_100 100a>sm_100a 100a>compute_100a"),
    ],
)
def test_images(targets, tiers, expected):
    built = images(parse_targets(targets), tiers.split())
    assert sorted(f"{image.tier}>{image}" for image in built) == sorted(expected.split())


@given(st.lists(any_target, min_size=1, max_size=4), any_tiers)
def test_no_promised_device_is_left_without_an_image(targets, tiers):
    built = images(targets, tiers)
    for target, device in itertools.product(targets, DEVICES):
        serving = [t for t in tiers if t.suffix != "a" and runs_on(t, True, target.arch.number)]
        by_cubin = runs_on(target.arch, False, device) and serving
        # Only the PTX of a plain tier can cross to a later major.
        by_ptx = (
            target.virtual
            and runs_on(target.arch, True, device)
            and any(not tier.suffix for tier in serving)
        )
        if by_cubin or by_ptx:
            assert any(runs_on(image.code, image.is_ptx, device) for image in built)


@given(st.lists(any_target, min_size=1, max_size=4), any_tiers, st.sampled_from(DEVICES))
def test_only_listed_and_allowed_tiers_are_used_and_nvcc_would_take_them(targets, tiers, banned):
    built = images(targets, tiers, where=f"tier != {banned}")
    for image in built:
        assert image.tier in tiers
        assert image.tier.number != banned
        assert image.code.suffix == image.tier.suffix
        assert image.code == image.tier or not image.is_ptx
        assert runs_on(image.tier, True, image.code.number)
    cubins = [(image.code.number, image.code.suffix == "a") for image in built if not image.is_ptx]
    assert len(cubins) == len(set(cubins))


def test_where_picks_the_tier_key_by_key():
    gemm = family(
        function="f<{{ dtype }}, {{ stages }}>",
        tiers=["75", "80"],
        where="tier >= 80 or (target < 80 and dtype == 'f16' and stages == 2)",
        axes={"dtype": {"f16": "half", "bf16": "bfloat"}, "stages": [2, 3]},
    )
    plan = plan_json(make_plan([gemm], parse_targets("75-real;86-real"), 1))
    assert {tuple(shard["gencodes"]): len(shard["keys"]) for shard in plan["shards"]} == {
        ("arch=compute_75,code=sm_75", "arch=compute_80,code=sm_86"): 1,
        ("arch=compute_80,code=sm_86",): 3,
    }
    [pruned] = plan["pruned"]
    assert (pruned["target"], len(pruned["keys"])) == ("75-real", 3)
    assert pruned["reason"].startswith("`where` is false: tier >= 80")


def test_equal_text_is_compiled_once():
    [shard] = make_plan([family(axes={"n": [1, 2], "m": [1, 2]})], parse_targets("80"), 1).shards
    assert [member.text for member in shard.instantiations] == ["f<1>", "f<2>"]
    assert len(shard.keys) == 4


@given(st.lists(st.integers(1, 200), min_size=1, max_size=4), st.integers(1, 64))
def test_packing_keeps_every_key_once_longest_first(sizes, jobs):
    families = [family(f"f{i}", axes={"n": list(range(size))}) for i, size in enumerate(sizes)]
    shards = make_plan(families, parse_targets("80;90"), jobs).shards
    keys = sorted((shard.family.name, key) for shard in shards for key in shard.keys)
    assert keys == [(f"f{i}", (n,)) for i, size in enumerate(sizes) for n in range(size)]
    assert len({shard.name for shard in shards}) == len(shards)
    assert all(0 < len(shard.keys) <= 64 for shard in shards)
    costs = [shard.cost for shard in shards]
    assert costs == sorted(costs, reverse=True)
    # With costs that are known, since against guessed ones the planner hedges.
    known = Costs(families={family.name: FamilyCosts() for family in families})
    best, fewest = (make_plan(families, parse_targets("80;90"), n, known) for n in (jobs, 1))
    assert shards_wall_time(best.shards, jobs) <= shards_wall_time(fewest.shards, jobs)


@pytest.mark.parametrize(
    ("jobs", "extra", "sizes"),
    [(1, {}, [48]), (2, {}, [24] * 2), (16, {}, [3] * 16), (2, {"shard-size": 20}, [20, 20, 8])],
)
def test_one_shard_a_job_unless_the_size_is_pinned(jobs, extra, sizes):
    gemm = family(axes={"n": list(range(48))}, **extra)
    assert [len(s.keys) for s in make_plan([gemm], parse_targets("80"), jobs).shards] == sizes


def test_jobs_come_from_the_usual_variables(package):
    project = package("plain_cxx")
    env = {}
    for jobs, name in enumerate(["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "KERNSHARD_JOBS"], 70):
        env[name] = str(jobs)
        assert project.plan(env=env)["jobs"] == jobs
    assert project.plan("--jobs", "5", env=env)["jobs"] == 5
    message = kernshard("plan", project.root, env={"MAX_JOBS": "many"}, fails=True)
    assert message.startswith("error: MAX_JOBS: cannot use 'many'")


def test_the_readable_plan_says_what_was_pruned_and_why(package):
    text = kernshard("plan", package("pruned").root, "--archs", "100;120", "--jobs", "1")
    assert text.startswith("1 shard for targets 100;120 on 1 job\n")
    assert "100a -> sm_100a" in text
    assert "2 keys pruned for 120: no tier serves it (tiers: 100a)" in text
    assert "warning: blackwell: target 120 is not covered by any kernel" in text
