"""The store alone."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernshard.driver.digests import digest_of
from kernshard.driver.store import Store

KEYS = [digest_of(number) for number in range(8)]


def file_of(store, key):
    return next(store.folder.rglob(key))


@given(st.lists(st.binary(max_size=40), min_size=1, max_size=4), st.data())
def test_an_entry_comes_back_whole_or_not_at_all(tmp_path_factory, parts, data):
    store = Store(tmp_path_factory.getbasetemp(), 2**20)
    store.put(KEYS[0], parts)
    assert store.get(KEYS[0]) == parts
    file = store.folder / KEYS[0][:2] / KEYS[0]
    whole = file.read_bytes()
    at = data.draw(st.integers(0, len(whole) - 1))
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    file.write_bytes(data.draw(st.sampled_from([whole[:at], flipped, whole + b"\0"])))
    assert store.get(KEYS[0]) is None


def test_an_entry_under_another_key_is_not_taken(tmp_path):
    store = Store(tmp_path, 2**20)
    for key in KEYS[:2]:
        store.put(key, [key.encode()])
    file_of(store, KEYS[0]).replace(file_of(store, KEYS[1]))
    assert store.get(KEYS[1]) is None


def test_it_stays_within_its_bound_and_keeps_what_was_used_last(tmp_path):
    store = Store(tmp_path, 3500)
    for age, key in enumerate(KEYS[:3]):
        store.put(key, [bytes(1000)])
        os.utime(file_of(store, key), (age, age))
    assert store.get(KEYS[0])
    store.put(KEYS[3], [bytes(1000)])
    store.put(KEYS[4], [bytes(4000)])
    assert [bool(store.get(key)) for key in KEYS[:5]] == [True, False, True, True, False]


@pytest.mark.parametrize(("age", "stays"), [(60, True), (86400, False)])
def test_what_a_killed_build_left_half_written_goes_and_others_files_stay(tmp_path, age, stays):
    store = Store(tmp_path, 2**20)
    store.put(KEYS[0], [b""])
    partial, theirs = (file_of(store, KEYS[0]).with_suffix(end) for end in (".0123abcd", ".txt"))
    for file in (partial, theirs):
        file.touch()
        os.utime(file, (0, file.stat().st_mtime - age))
    store.trim()
    assert (partial.exists(), theirs.exists()) == (stays, True)


def test_builds_that_write_read_and_trim_at_once_never_see_a_wrong_entry(tmp_path):
    def use(worker):
        store, hits = Store(tmp_path, 300_000), 0
        for turn in range(100):
            key = KEYS[(worker + turn) % len(KEYS)]
            store.put(key, [key.encode() * 1000])
            found = store.get(key)
            assert found in (None, [key.encode() * 1000])
            hits += bool(found)
        return hits

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(4)))
