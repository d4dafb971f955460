"""Families of files that exist already, and shards that join a target."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import GENERATORS, kernshard, run

from kernshard.core.errors import KernshardError
from kernshard.shards.plan import make_plan
from kernshard.spec.costs import read_costs
from kernshard.spec.family_reader import read_family

VALUES = "101 102 153 5\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def packs(plan):
    return sorted([k["file"].rpartition("/")[2] for k in s["keys"]] for s in plan["shards"])


@pytest.mark.parametrize("generator", GENERATORS)
def test_packed_files_keep_their_meaning_through_edits(package, generator):
    project = package("existing", "my projéct")
    project.append("kernshard.toml", "shard-size = 8\n")
    project.configure(generator=generator)
    assert len(project.compiled()) == 4
    assert run(project.built("app")) == VALUES
    assert packs(project.configured_plan()) == [["a.cpp", "b.cpp", "c.cpp"], ["bonus.cpp"]]

    project.edit("src/instances/c.cpp", "template <>", "\ntemplate <>")
    project.edit("src/instances/a.cpp", "#include", "#define BONUS 7\n#include")
    project.build()
    assert run(project.built("app")) == "108 102 153 6\n"


def test_the_plan_says_why_a_file_stays_alone(package):
    project = package("existing")
    assert project.plan()["alone"] == []
    assert packs(project.plan()) == [["a.cpp"], ["b.cpp"], ["bonus.cpp"], ["c.cpp"]]
    project.append("kernshard.toml", "shard-size = 8\n")
    output = kernshard("plan", project.root)
    assert "1 file not packed: other files could see its `#define BONUS 50`" in output
    assert "`where` is false with WITH_EXTRA=OFF" in output
    assert packs(project.plan("-D", "WITH_EXTRA:BOOL=yes"))[0][-1] == "extra.cpp"


def test_an_option_or_a_new_file_compiles_only_that_file(package):
    project = package("existing")
    assert "WITH_EXTRA=OFF\n" in project.configure()
    project.build()
    assert b"Li7919E" not in project.built("libcore.so").read_bytes()

    project.configure("-DWITH_EXTRA=ON")
    assert [name[:13] for name in project.compiled()] == ["values_extra_"]
    assert b"Li7919E" in project.built("libcore.so").read_bytes()
    write(project.root, {"src/instances/0.cpp": '#include "../value.h"\nINSTANTIATE(9);\n'})
    assert [name[:9] for name in project.compiled()] == ["values_0_"]


def test_files_start_in_the_targets_order_until_they_are_measured(package):
    def order():
        project.configure()
        project.build("-j32", env={"KERNSHARD_JOBS": "1"})
        shards = [job for job in project.report().jobs if job.shard]
        return [job.shard.split("_")[1] for job in sorted(shards, key=lambda job: job.start)]

    project = package("existing")
    project.edit("CMakeLists.txt", "add_library", "list(REVERSE instances)\nadd_library")
    assert order() == ["c", "bonus", "b", "a"]
    # In a new checkout, since the gate would prefer the times that it has measured itself.
    project = package("existing", "measured")
    weights = {f"src/instances/{n}.cpp": w for n, w in {"a": 2, "b": 4, "bonus": 1, "c": 3}.items()}
    costs = {"weights": {"file": weights}, "source_bytes": weights}
    write(
        project.root,
        {"kernshard-costs.json": json.dumps({"version": 1, "families": {"values": costs}})},
    )
    assert order() == ["b", "c", "a", "bonus"]


def test_a_files_own_flags_reach_its_shard_and_forbid_packing(package):
    project = package("existing")
    flag = "PROPERTIES COMPILE_DEFINITIONS BONUS=20"
    project.append("CMakeLists.txt", f"set_source_files_properties(src/instances/b.cpp {flag})\n")
    project.configure()
    project.build()
    assert run(project.built("app")) == "101 122 153 5\n"
    project.append("kernshard.toml", "shard-size = 8\n")
    assert "differ in COMPILE_DEFINITIONS" in " ".join(project.configure(fails=True).split())


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_cache_in_rule_launch_compile_still_hits(package, tmp_path):
    project = package("existing")
    rule = f'"CCACHE_DIR={tmp_path}/ccache ccache"'
    project.append("CMakeLists.txt", f"set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE {rule})\n")
    project.append("kernshard.toml", "compile-options = ['-O1']\n")
    project.configure()
    project.build()
    project.build("--clean-first")
    assert [job.cached for job in project.report().jobs] == [True] * 6
    assert run(project.built("app")) == VALUES


def test_one_library_cannot_hold_a_file_twice(package):
    project = package("existing")
    project.append("kernshard.toml", "[families.again]\nsources = 'src/instances/a.cpp'\n")
    assert "builds src/instances/a.cpp too" in project.configure(fails=True)


def test_tune_measures_each_file_and_bench_builds_without_packaging(package):
    project = package("existing")
    project.edit("CMakeLists.txt", '"" OFF', '"" ON')
    project.edit("src/instances/c.cpp", "#include", "#include <regex>\n#include")
    kernshard("tune", project.root)
    costs = read_costs(project.root).families["values"]
    assert len(costs.source_bytes) == 5  # the option is CMake's, not the spec's default
    [first, *others] = project.plan()["shards"]
    assert first["keys"] == [{"file": "src/instances/c.cpp"}]
    assert all(first["predicted_bytes"] > other["predicted_bytes"] for other in others)
    output = kernshard("bench", project.root, "--layouts", "kernshard,one-file", "--jobs", "2")
    assert re.search(r"^one-file .*\d", output, re.M)


@pytest.mark.parametrize(
    ("table", "result"),
    [
        ({"sources": ["b/*.cu", "a/x.cu", "b/y.cu"]}, "b/x.cu b/y.cu a/x.cu"),
        ({"sources": "**/*.cu", "exclude": "x.*"}, "b/c/z.cu b/y.cu"),
        ({"sources": ".\\**\\*.cu ", "exclude": ["b/c/", "a"]}, "b/x.cu b/y.cu"),
        ({"sources": "b/*.cuh"}, "no file matches 'b/*.cuh'"),
        ({"sources": "b/yy.cu"}, "Did you mean 'y.cu'?"),
        ({"sources": "b/*.cu", "exclude": "w.cu"}, "no file matches 'w.cu', which is in `exclude`"),
        ({"sources": "a/*"}, "a/k.h is not a .cu file"),
        ({"sources": "a/x.cu", "axes": {"n": [1]}}, "has no use for this"),
        ({"sources": "a/x.cu", "where": "file.stem == 'w'"}, "'w' is not a label of file.stem"),
    ],
)
def test_patterns_give_these_files_or_this_message(tmp_path, table, result):
    names = "a/x.cu a/k.h b/x.cu b/y.cu b/c/z.cu out/CMakeFiles/id.cu out/made.cu .git/x.cu"
    write(tmp_path / "[p]", dict.fromkeys(names.split(), ""))
    try:
        assert " ".join(read_family("f", table, tmp_path / "[p]", "f").sources.files) == result
    except KernshardError as error:
        assert result in str(error)


@given(st.lists(st.sampled_from(["k", "other", "leaks"]), min_size=1), st.integers(1, 4))
def test_each_file_is_in_one_shard_with_files_like_it(tmp_path_factory, kinds, size):
    folder = tmp_path_factory.mktemp("files")
    starts = {"k": "#include <k.h>", "other": "#include <other.h>", "leaks": "#define A"}
    files = {f"{k}_{i}.cpp": f"{starts[k]}\ntemplate void f<{i}>();" for i, k in enumerate(kinds)}
    write(folder, files)
    family = read_family("f", {"sources": "*.cpp", "shard-size": size}, folder, "f")
    shards = make_plan([family], [], 2).shards
    assert sorted(key[0] for shard in shards for key in shard.keys) == sorted(files)
    assert len({shard.name for shard in shards}) == len(shards)
    for shard in shards:
        [kind] = {key[0].partition("_")[0] for key in shard.keys}
        assert len(shard.keys) <= (1 if kind == "leaks" else size)
