"""Who gets an idle core, and who makes way."""

import os
from pathlib import Path

import pytest

from kernshard.core.planned import LibraryPlan, PlannedShard
from kernshard.core.records import Tool
from kernshard.core.units import GIB, MIB
from kernshard.gate.estimates import Estimator
from kernshard.gate.lending import close_threads, lagging, lend, lend_early, open_threads
from kernshard.gate.sampler import Usage
from kernshard.gate.ticket import Ticket
from kernshard.gate.work import Work

ONE_TIER = [f"arch=compute_80,code=sm_{n}" for n in (80, 86, 89, 90)]
THREE_TIERS = [f"arch=compute_{n},code=sm_{n}" for n in (80, 86, 90)]
CICC = Tool("cicc", "compute_80", 30.0, 2 * GIB)


def work(gencodes, family="gemm", name="0", peak=None):
    shard = PlannedShard(name, family, gencodes, [], [], None, 1, False, 100.0, peak)
    return Work("compile", name, "", Path(), Path(), [], shard, 1, len(gencodes), True)


def running(gencodes, tools):
    """A shard that has 2 GiB."""
    ticket = Ticket(
        rank=(0, 0), queued=0, work=work(gencodes), connection=None, remote=False, threads=1,
        most_threads=len(gencodes), borrows=True, memory=2 * GIB, thread_bytes=2 * GIB,
        usage=Usage(True, tools=dict(enumerate(tools))),
    )  # fmt: skip
    open_threads(ticket)
    return ticket


def lent(ticket):
    os.write(ticket.pipe, b".")
    count = os.read(ticket.pipe, 99).count(b"+")
    close_threads(ticket)
    return count


@pytest.mark.parametrize(
    ("gencodes", "tools", "cores", "memory", "expected"),
    [
        (THREE_TIERS, [], 8, 64 * GIB, 2),
        (THREE_TIERS, [], 2, 64 * GIB, 1),
        (THREE_TIERS, [], 8, 5 * GIB, 1),
        (ONE_TIER, [CICC], 8, 64 * GIB, 0),
        (ONE_TIER, [CICC, Tool("ptxas", "sm_80", 2.0, 200 * MIB)], 8, 0, 3),
        (ONE_TIER, [CICC, Tool("ptxas", "sm_80", 2.0, 2 * GIB)], 8, 4 * GIB, 0),
        (ONE_TIER, [CICC, Tool("ptxas", "sm_80", 0.1, 20 * MIB)], 8, 0, 0),
    ],
)
def test_a_shard_is_lent_what_it_can_use_and_what_fits(gencodes, tools, cores, memory, expected):
    ticket = running(gencodes, tools)
    lend([ticket], cores, memory)
    assert lent(ticket) == expected


@pytest.mark.parametrize(
    ("ptxas_runs", "expected"),
    [
        ([[10, 1], [10, 10, 10, 1]], [1, 0]),  # 29 s are left, against 9 s
        ([[10, 1], [10, 10, 1]], [0, 0]),  # against 19 s
        ([[10, 1], [9]], [0, 0]),  # the second has no pace yet
        ([[10, 1]], [0]),
        ([[10, 1], [10, 1], [10, 10, 10, 9]], [1, 0, 0]),  # one early core at a time
    ],
)
def test_the_shard_that_would_end_last_is_lent_a_core_early(ptxas_runs, expected):
    tickets = [
        running(ONE_TIER, [CICC, *(Tool("ptxas", "sm_80", s, 200 * MIB) for s in runs)])
        for runs in ptxas_runs
    ]
    for _ in range(2):
        if last := lagging(tickets):
            lend_early(last, tickets, 64 * GIB)
    assert [lent(ticket) for ticket in tickets] == expected


def test_a_core_is_lent_before_the_last_tier_starts():
    ptxas = [Tool("ptxas", "sm_80", seconds, 200 * MIB) for seconds in (10, 9)]
    tiered = running(THREE_TIERS, [CICC, ptxas[0], CICC, ptxas[1]])  # 41 s left, 40 s in a chain
    other = running(ONE_TIER, [CICC, *ptxas])  # 21 s left
    lend_early(lagging([tiered, other]), [tiered, other], 64 * GIB)
    assert [lent(tiered), lent(other)] == [1, 0]


@pytest.mark.parametrize(("took", "expected"), [(2.0, 2.0), (50.0, None)])
def test_only_a_far_overrated_family_loses_its_place(tmp_path, took, expected):
    estimator = Estimator(tmp_path / "history.json")
    estimator.learn(work(ONE_TIER), took, GIB)
    assert estimator.seconds(work(ONE_TIER, name="1")) == expected
    assert estimator.seconds(work(ONE_TIER, family="other", name="2")) is None


@pytest.mark.parametrize(("peak", "expected"), [(None, {"a0", "b0"}), (GIB, set())])
def test_where_costs_are_guessed_each_large_familys_longest_shard_leads(peak, expected):
    rows = [("a0", 200.0), ("a1", 200.0), ("b0", 60.0), ("b1", 50.0), ("c0", 2.0)]
    shards = [PlannedShard(n, n[0], [], [], [], None, 1, False, s, peak) for n, s in rows]
    assert LibraryPlan(shards=shards).leading() == expected


def test_finished_shards_correct_the_memory_that_the_costs_file_predicts(tmp_path):
    estimator = Estimator(tmp_path / "history.json")
    larger = work(ONE_TIER, name="1", peak=4 * GIB)
    assert estimator.thread_bytes(larger, []) == 4 * GIB
    estimator.learn(work(ONE_TIER, peak=2 * GIB), 50.0, GIB)
    assert estimator.thread_bytes(larger, []) == pytest.approx(2 * GIB, rel=0.03)
