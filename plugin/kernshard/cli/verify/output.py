"""The outcome of `kernshard verify`, as text and as JSON."""

from collections import Counter

import msgspec

from kernshard.cli.verify.verdicts import VERDICTS, Finding
from kernshard.report.summary import Table
from kernshard.report.text import text_table
from kernshard.shards.plan import Plan
from kernshard.shards.plan.describe import coverage_warning

_LONGEST_NAME = 120  # CUTLASS's run to thousands of characters


def difference(finding: Finding) -> str | None:
    """What `--identical` has against a kernel."""
    if finding.verdict == "identical":
        return None
    name = finding.kernel[:_LONGEST_NAME] + "..." * (len(finding.kernel) > _LONGEST_NAME)
    what = "constants" if finding.verdict == "constants only" else "code"
    return f"the kernel {name} has other {what} than when it is built for its target"


def as_json(findings: list[Finding], faults: list[str]) -> str:
    return msgspec.json.encode({"kernels": findings, "faults": faults}).decode()


def as_text(plan: Plan, findings: list[Finding], faults: list[str], has_wheel: bool) -> str:
    lines = [text_table(_overview(findings))]
    lines += filter(None, (coverage_warning(plan, entry) for entry in plan.families))
    if not faults:
        lines.append("No kernel is empty or traps, and tiers leave the host code as it is.")
        if has_wheel:
            lines.append("The wheel has exactly the planned images.")
    return "\n".join(lines)


def _overview(findings: list[Finding]) -> Table:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(f"{finding.family}: {finding.tier} -> {finding.image}", []).append(
            finding
        )
    rows = []
    for name, group in groups.items():
        verdicts = Counter(finding.verdict for finding in group)
        registers = [f.registers - f.native_registers for f in group]
        spills = max(f.spill_bytes for f in group), max(f.native_spill_bytes for f in group)
        rows.append(
            (
                name,
                *(str(verdicts[verdict]) for verdict in VERDICTS),
                f"{min(registers):+} to {max(registers):+}",
                "{} B ({} B)".format(*spills),
            )
        )
    columns = (
        "Tier and image",
        *map(str.capitalize, VERDICTS),
        "Registers",
        "Most spilled (native)",
    )
    return Table("Kernels, against those built for each target on its own", columns, rows)
