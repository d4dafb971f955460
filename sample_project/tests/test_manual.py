"""The manual's Python, run as it is written."""

import re
from pathlib import Path

import pytest
from sample_support import import_torch, needs_onednn, sample

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "family", "result", "shape"),
    [
        ("sample.md", "dropout", "y", (8, 4096)),
        ("kernels/broadcast.md", "broadcast", "y", (64, 1024)),
        ("kernels/dropout.md", "dropout", "mask", (8, 64, 1, 1)),
        ("kernels/fused_linear.md", "fused_linear", "dw1", (64, 256)),
        ("kernels/matmul_grad.md", "matmul_grad", "dy", (16, 32)),
        ("kernels/weight_only_linear.md", "weight_only_linear", "y", (8, 1024)),
    ],
)
def test_the_pages_example_runs(page, family, result, shape):
    if family not in sample.families() or not sample.available(family):
        pytest.skip(f"{family} cannot run on this machine")
    if family == "matmul_grad":
        needs_onednn()
    [code] = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)
    if "torch" in code:
        import_torch()
    names = {}
    exec(code, names)
    assert tuple(names[result].shape) == shape
