"""The gate's rules, with no process involved."""

import heapq
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernshard.core.errors import KernshardError
from kernshard.core.machine import memory_gauge
from kernshard.core.units import GIB, MIB, parse_size
from kernshard.gate.ledger import Entry, Ledger
from kernshard.gate.policy import Claim, admit, to_stop


def simulate(jobs, cores, memory):
    """Run (seconds, memory, cores) jobs, listed by rank. Returns each one's start."""
    claims = [Claim(rank=(0, i), queued=0, memory=m, cores=c) for i, (_, m, c) in enumerate(jobs)]
    waiting, running, ends, now = list(claims), [], [], 1
    while waiting:
        for claim in admit(waiting, running, cores, memory):
            claim.started = now
            waiting.remove(claim)
            running.append(claim)
            heapq.heappush(ends, (now + jobs[claim.rank[1]][0], claim.rank[1]))
        assert len(running) == 1 or sum(claim.memory for claim in running) <= memory
        assert len(running) == 1 or sum(claim.cores for claim in running) <= cores
        now, index = heapq.heappop(ends)
        running.remove(claims[index])
    return [claim.started - 1 for claim in claims]


any_job = st.tuples(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3))


@given(st.lists(any_job, min_size=1, max_size=30), st.integers(1, 8))
def test_every_job_runs_within_the_limits_and_no_later_than_one_at_a_time(jobs, cores):
    starts = simulate(jobs, cores, memory=10)
    assert starts[0] == 0
    assert max(starts) < sum(seconds for seconds, _, _ in jobs)


def test_small_jobs_keep_the_cores_busy_while_large_ones_wait_their_turn():
    large, small = (20, 5 * GIB, 1), (1, 200 * MIB, 1)
    starts = simulate([large] * 3 + [small] * 420, cores=8, memory=8 * GIB)
    assert starts[:3] == [0, 20, 40]
    assert max(starts) == 59


def test_a_job_larger_than_the_budget_runs_alone_and_does_not_starve():
    starts = simulate([(5, 1, 1), (3, 20, 1)] + [(1, 1, 1)] * 100, cores=4, memory=10)
    assert 5 <= starts[1] <= 6
    assert not any(starts[1] <= start < starts[1] + 3 for start in starts[2:])


def test_the_youngest_are_stopped_and_never_the_oldest():
    jobs = [Claim(rank=(0, i), queued=0, started=i) for i in range(3)]
    assert to_stop(dict.fromkeys(jobs, 4), jobs, 12) == []
    assert to_stop(dict.fromkeys(jobs, 4), jobs, 9) == [jobs[2]]
    assert to_stop(dict.fromkeys(jobs, 4), jobs, 1) == [jobs[2], jobs[1]]


def test_builds_see_each_others_promises_while_they_live(tmp_path):
    with closing(Ledger(tmp_path)) as first:
        with closing(Ledger(tmp_path)) as second:
            second.write(Entry(promised=123))
            assert [entry.promised for entry in first.others()] == [123]
        assert first.others() == []


@pytest.mark.parametrize(
    ("membership", "folder", "names", "stat"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current"), "inactive_file"),
        (
            "4:memory:/docker/1f",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_inactive_file",
        ),
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_does_not(
    tmp_path, membership, folder, names, stat
):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    group = tmp_path / "sys/fs/cgroup" / folder
    group.mkdir(parents=True)
    for name, text in zip(
        (*names, "memory.stat"), (1000_000, 600_000, f"{stat} 200000"), strict=True
    ):
        (group / name).write_text(f"{text}\n")
    assert memory_gauge(tmp_path)() == 550_000


@pytest.mark.parametrize(
    "written", ["1.5G", "1.5 GB", "1.5gib", "1536M", " 1536 Mi ", 3 * GIB // 2]
)
def test_sizes_as_people_write_them(written):
    assert parse_size(written) == 3 * GIB // 2


@pytest.mark.parametrize("written", ["12", 12, "1,5G", "-1G", "0G", "lots", ""])
def test_an_unclear_size_is_refused(written):
    with pytest.raises(KernshardError, match=r"size|unit"):
        parse_size(written)
