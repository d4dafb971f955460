"""Planning with measured costs, and comparing layouts."""

import json
import re

import msgspec
import pytest
from support import ROOT, kernshard
from test_plan import family

from kernshard.cli.tune.survey import Sample
from kernshard.cli.tune.tiers import propose
from kernshard.core.arch import Arch, parse_targets
from kernshard.core.units import GIB, MIB
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.layouts import parse_layout
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec.costs import Costs, FamilyCosts, Seconds, read_costs

FOR_80 = parse_targets("80-real")
TRUTH = Costs(
    families={
        "costly": FamilyCosts(Seconds(8), Seconds(2)),
        "cheap": FamilyCosts(Seconds(0.7), Seconds(0.03)),
    }
)


def true_wall_time(plan):
    """Shards start in the plan's order, and take what they really take."""
    cores = [0.0] * plan.jobs
    for shard in plan.shards:
        costs = TRUTH.families[shard.family.name]
        cores[cores.index(min(cores))] += costs.file.host + costs.instantiation.host * len(
            shard.keys
        )
    return max(cores)


@pytest.mark.parametrize("jobs", [2, 4, 16])
@pytest.mark.parametrize(("costs", "slack"), [(TRUTH, 1.02), (Costs(), 1.25)])
def test_a_mix_of_families_is_level_with_the_best_single_shard_size(jobs, costs, slack):
    families = [
        family(n, axes={"n": list(range(size))}) for n, size in [("cheap", 432), ("costly", 48)]
    ]
    sweep = [
        true_wall_time(make_plan(families, FOR_80, jobs, TRUTH, parse_layout(f"expert-{size}")))
        for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
    ]
    assert true_wall_time(make_plan(families, FOR_80, jobs, costs)) <= slack * min(sweep)


def test_keys_that_share_work_stay_together_and_heavy_ones_get_smaller_shards():
    gemm = family(function="f<{{ n }}, {{ tile }}>", axes={"n": list(range(8)), "tile": [1, 2]})
    shared = FamilyCosts(Seconds(1), Seconds(1), unshared={"tile": Seconds(3)})
    shards = make_plan([gemm], FOR_80, 2, Costs(families={"gemm": shared})).shards
    assert [{tile for _, tile in shard.keys} for shard in shards] == [{1}, {2}]

    heavy = msgspec.structs.replace(shared, weights={"tile": {"2": 4.0}})
    shards = make_plan([gemm], FOR_80, 2, Costs(families={"gemm": heavy})).shards
    assert sorted(len(shard.keys) for shard in shards) == [5, 11]
    assert shards_wall_time(shards, 2) == 27


def test_a_family_that_is_mostly_ptxas_stays_in_one_file_for_idle_cores_to_help():
    gemm = family(axes={"n": list(range(48))}, tiers=[80])
    costs = Costs(families={"gemm": FamilyCosts(Seconds(10), Seconds(0, 0.05, 0.2))})
    [shard] = make_plan([gemm], parse_targets("80;86;89;90"), 4, costs).shards
    assert shards_wall_time([shard], 4) == pytest.approx(10 + 48 * (0.05 + 0.2))


@pytest.mark.parametrize(("each", "size"), [(None, 64), (100 * MIB, 64), (16 * MIB, 128), (0, 256)])
def test_shards_grow_as_far_as_their_measured_memory_allows(each, size):
    costs = FamilyCosts(file_bytes=None if each is None else GIB, instantiation_bytes=each or 0)
    gemm = family(axes={"n": list(range(512))})
    shards = make_plan([gemm], FOR_80, 1, Costs(families={"gemm": costs})).shards
    assert {len(shard.keys) for shard in shards} == {size}


def test_without_tiers_threads_share_the_cost_of_a_file():
    plan = make_plan([family(axes={"n": list(range(48))})], parse_targets("80;86;89;90"), 8)
    assert [(len(shard.keys), shard.threads) for shard in plan.shards] == [(24, 4)] * 2


def test_other_layouts_keep_the_pruning_and_lose_the_tiers():
    gemm = family(axes={"n": list(range(20))}, tiers=[80], where="target != 86")
    plan = make_plan([gemm], parse_targets("80;86;90"), 2, layout=parse_layout("batches-8"))
    assert [len(shard.keys) for shard in plan.shards] == [8, 8, 4]
    assert [image.gencode for image in plan.shards[0].images] == [
        "arch=compute_80,code=sm_80",
        "arch=compute_90,code=sm_90",
        "arch=compute_90,code=compute_90",
    ]


def test_tiers_are_proposed_key_by_key_where_that_saves_more():
    gemm = family(function="f<{{ d }}, {{ n }}>", axes={"d": ["f16", "bf16"], "n": list(range(24))})
    found = {
        key: {Arch(a): Sample("", f"{key[0] == 'bf16' and a > 80}", 1) for a in (80, 86, 90)}
        for key in gemm.all_keys()
    }
    advice = propose(gemm, parse_targets("80;86;90"), 1, Costs(), found).advice
    assert advice.endswith("""tiers = ["80", "86"]\n  where = "(tier != 86 or d == 'bf16')"\n""")


def test_a_stored_costs_file_of_version_1_opens_whole():
    folder = ROOT / "tests/stored"
    assert msgspec.to_builtins(read_costs(folder)) == json.loads(
        (folder / "kernshard-costs.json").read_text()
    )


def test_a_truncated_costs_file_is_named(package):
    project = package("plain_cxx")
    (project.root / "kernshard-costs.json").write_text('{"version": 1, "fam')
    assert "kernshard-costs.json: this is not a whole costs file" in kernshard(
        "plan", project.root, fails=True
    )


def test_bench_measures_each_layout_and_can_be_resumed(package, tmp_path):
    project = package("plain_cxx")
    assert "scale: CPU time" in kernshard("tune", project.root)
    command = ("bench", project.root, "--output", tmp_path / "results", "--jobs", "1,2")
    kernshard(*command, "--layouts", "kernshard")
    first = {file: file.read_bytes() for file in tmp_path.glob("results/*.json")}
    output = kernshard(*command, "--layouts", "kernshard,one-file", "--resume")
    assert all(file.read_bytes() == content for file, content in first.items())
    assert re.findall(r"^(kernshard|one-file) +(\d) +(\d+) ", output, re.M) == [
        ("kernshard", "1", "7"),
        ("one-file", "1", "5"),
        ("kernshard", "2", "7"),
        ("one-file", "2", "5"),
    ]
    assert re.search(r" 256 +[\d.]+ s", output)
    assert "<svg" in (tmp_path / "results/bench.html").read_text()

    project.append("CMakeLists.txt", "# an edit\n")
    kernshard(*command[:-1], "2", "--layouts", "one-file", "--resume")
    assert len(list(tmp_path.glob("results/*.json"))) == 5
