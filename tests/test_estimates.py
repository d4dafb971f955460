"""What the gate expects of a step."""

from pathlib import Path

import pytest

from kernshard.core.planned import LibraryPlan, PlannedShard
from kernshard.core.units import GIB, MIB
from kernshard.driver.command import parse_command
from kernshard.driver.steps import Step
from kernshard.gate.estimates import Estimator
from kernshard.gate.work import Work

CICC, PTXAS = Step("cicc", (), arch="compute_80"), Step("ptxas", (), arch="sm_80")


def work(family="gemm", name="0", peak=None, content=None):
    shard = PlannedShard(name, family, [], [], [], None, 1, 100.0, peak)
    command = parse_command(["nvcc", "-c", "k.cu"], Path(), {})
    return Work("compile", name, "", Path(), Path(), {}, command, None, shard, "", content or name)


@pytest.fixture
def estimator(tmp_path):
    return Estimator(tmp_path / "history.json")


@pytest.mark.parametrize(("took", "expected"), [(2.0, 2.0), (50.0, None)])
def test_only_a_far_overrated_family_loses_its_place(estimator, took, expected):
    estimator.learn_seconds(work(), took)
    assert estimator.seconds(work(name="1")) == expected
    assert estimator.seconds(work(family="other", name="2")) is None


@pytest.mark.parametrize(("peak", "expected"), [(None, {"a0", "b0"}), (GIB, set())])
def test_where_costs_are_guessed_each_large_familys_longest_shard_leads(peak, expected):
    rows = [("a0", 200.0), ("a1", 200.0), ("b0", 60.0), ("b1", 50.0), ("c0", 2.0)]
    shards = [PlannedShard(n, n[0], [], [], [], None, 1, s, peak) for n, s in rows]
    assert LibraryPlan(shards=shards).leading() == expected


def test_finished_steps_correct_the_memory_that_the_costs_file_predicts(estimator):
    larger = work(name="1", peak=4 * GIB)
    assert estimator.core_bytes(larger, CICC, []) == 4 * GIB
    estimator.learn_bytes(work(peak=2 * GIB), CICC, GIB)
    assert estimator.core_bytes(larger, CICC, []) == pytest.approx(2 * GIB, rel=0.03)
    assert estimator.core_bytes(larger, PTXAS, []) == 512 * MIB


def test_a_one_key_shard_leaves_its_memory_to_no_other_of_that_name(estimator, tmp_path):
    one_key, full = work(content="one key"), work(content="all keys", peak=3 * GIB)
    estimator.learn_bytes(one_key, CICC, 300 * MIB)
    estimator.save()
    later = Estimator(tmp_path / "history.json")
    assert later.core_bytes(one_key, CICC, []) == pytest.approx(300 * MIB, rel=0.03)
    assert later.core_bytes(full, CICC, []) == 3 * GIB
