"""`kernshard tune`: measures what each family costs, and which tiers leave its code unchanged."""

from pathlib import Path

import msgspec
from msgspec.structs import astuple

from kernshard.cli.lab.compiler import open_lab
from kernshard.cli.project import Project
from kernshard.cli.tune.measure import measure
from kernshard.cli.tune.sources import measure_files
from kernshard.cli.tune.survey import label_weights, survey
from kernshard.cli.tune.tiers import propose
from kernshard.core.files import write_if_changed
from kernshard.core.units import format_size
from kernshard.report.summary import Table
from kernshard.report.text import text_table
from kernshard.spec.costs import FILE_NAME, Costs, FamilyCosts, read_costs


def tune(project: Project) -> None:
    project.plan()  # its mistakes come before CMake's
    # Families that these targets leave empty keep what was measured for others.
    names = {family.name for family in project.spec.families}
    costs = {n: old for n, old in read_costs(project.folder).families.items() if n in names}
    with open_lab(project) as lab:
        plan = lab.project.plan()
        for entry in plan.families:
            family = entry.family
            if family.name not in lab.commands:
                print(f"{family.name}: nothing of it is built for these targets\n")
                continue
            found = (
                survey(lab, family, project.targets, plan.jobs) if family.language == "cuda" else {}
            )
            if family.sources:
                measured = measure_files(lab, entry, costs.get(family.name))
            else:
                measured = measure(lab, entry, label_weights(family, found))
            costs[family.name] = measured
            text = msgspec.json.format(msgspec.json.encode(Costs(families=costs)), indent=2)
            write_if_changed(project.folder / FILE_NAME, text + b"\n")
            print(text_table(_cost_table(family.name, measured)))
            if found:
                proposal = propose(family, project.targets, plan.jobs, Costs(families=costs), found)
                print(text_table(proposal.table), proposal.advice, sep="\n")
    print(f"Wrote {project.folder / FILE_NAME}. Check it in: plans and memory estimates use it.")


def _cost_table(name: str, costs: FamilyCosts) -> Table:
    if costs.source_bytes:
        mean = sum(astuple(costs.instantiation))
        files = [
            (Path(file).name, f"{weight * mean:.2f} s", format_size(costs.source_bytes[file]))
            for file, weight in sorted(costs.weights["file"].items(), key=lambda pair: -pair[1])
        ]
        return Table(f"{name}: each file, for one image", ("File", "CPU time", "Memory"), files)
    parts = [
        ("a file", costs.file, format_size(costs.file_bytes)),
        ("an instantiation", costs.instantiation, format_size(costs.instantiation_bytes)),
        *((f"more, where {axis} changes", extra, "") for axis, extra in costs.unshared.items()),
    ]
    rows = [
        (what, *(f"{x:.2f} s" for x in (s.host, s.tier, s.cubin)), size) for what, s, size in parts
    ]
    return Table(
        f"{name}: CPU time", ("Cost of", "Host", "Each tier", "Each cubin", "Memory"), rows
    )
