import os
import shutil
import subprocess
import sys

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_support import (
    calls,
    dtype_of,
    import_torch,
    layouts,
    needs_onednn,
    sample,
    seeded,
    skip_unless_it_runs,
)

ONES = numpy.ones((2, 2), "float32")
EXTENTS = st.sampled_from([1, 2, 3, 5, 16, 33, 70, 0])


@pytest.fixture(autouse=True, scope="module")
def onednn():
    needs_onednn()


def assert_matches_autograd(x, y, make_dout, transpose_x, transpose_y, **wanted):
    """Within one rounding of PyTorch's float64 gradients, plus what float32 sums can lose."""
    torch = import_torch()
    leaves = [tensor.double().requires_grad_() for tensor in (x, y)]
    flips = zip(leaves, (transpose_x, transpose_y), strict=True)
    out = torch.matmul(*(leaf.mT if flip and leaf.ndim > 1 else leaf for leaf, flip in flips))
    dout = make_dout(out.shape)
    exact = torch.autograd.grad(out, leaves, dout.double())
    ours = sample.matmul_grad(
        x, y, dout, transpose_x=transpose_x, transpose_y=transpose_y, **wanted
    )
    for name, gradient, reference in zip(("dx", "dy"), ours, exact, strict=True):
        if wanted.get(name) is False:
            assert gradient is None
            continue
        assert gradient.dtype == x.dtype
        rtol = torch.finfo(x.dtype).eps / 2 + 1e-5
        torch.testing.assert_close(gradient.double(), reference, rtol=rtol, atol=2e-4)


def check_keys(label):
    torch = import_torch()
    torch.manual_seed(0)
    keys = [key for key in sample.built("matmul_grad") if key["dtype"] == label]

    def values(shape):
        return torch.randn(shape).to(dtype_of(label))

    for key in keys:
        flips = key["transpose_x"], key["transpose_y"]
        x = values((3, 1, *(67, 130)[:: -1 if flips[0] else 1]))
        y = values((2, *(130, 45)[:: -1 if flips[1] else 1]))
        with calls("matmul_grad", key):
            assert_matches_autograd(x, y, values, *flips)
    return len(keys)


@pytest.mark.parametrize("label", ["f32", "bf16"])
def test_every_key_is_called_and_matches_float64(in_logged_process, label):
    import_torch()
    if label == "bf16":
        skip_unless_it_runs(label)
    assert in_logged_process(check_keys, label) == 4


@pytest.mark.parametrize("label", ["f32", "bf16"])
@seeded(400)
@given(
    data=st.data(),
    batch=st.lists(st.sampled_from([2, 3, 1, 4, 0]), max_size=3),
    sizes=st.tuples(EXTENTS, EXTENTS, EXTENTS),
    flips=st.tuples(st.booleans(), st.booleans()),
    wanted=st.sampled_from([{}, {"dx": False}, {"dy": False}]),
)
def test_matches_autograd_for_any_shapes_and_strides(label, data, batch, sizes, flips, wanted):
    torch = import_torch()
    if label == "bf16":
        skip_unless_it_runs(label)
    torch.manual_seed(0)
    m, k, n = sizes

    def values(shape):
        stored = [data.draw(st.sampled_from([extent] * 7 + [1])) for extent in shape]
        view = data.draw(layouts(len(shape)))(torch.randn(stored).to(dtype_of(label)))
        return view.expand(shape)

    def operand(matrix, flip):
        rank = data.draw(st.sampled_from([len(batch) + 2, *range(1, len(batch) + 3)]))
        if rank == 1:
            return values([k])
        own = [data.draw(st.sampled_from([extent, 1])) for extent in batch[len(batch) + 2 - rank :]]
        return values([*own, *matrix[:: -1 if flip else 1]])

    x, y = operand((m, k), flips[0]), operand((k, n), flips[1])
    assert_matches_autograd(x, y, values, *flips, **wanted)


def test_numpy_arrays_that_are_reversed_or_read_only_and_given_outputs():
    random = numpy.random.default_rng(0)
    x = random.standard_normal((4, 9, 7), "float32")[::-1, :, ::-1]
    y = random.standard_normal((7, 5), "float32")
    dout = numpy.broadcast_to(random.standard_normal(5, "float32"), (4, 9, 5))
    given = numpy.full_like(y, numpy.nan)
    dx, dy = sample.matmul_grad(x, y, dout, dy=given)
    assert dy is given
    numpy.testing.assert_allclose(dx, dout @ y.T, atol=1e-4)
    numpy.testing.assert_allclose(dy, numpy.einsum("bmk,bmn->kn", x, dout), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", ONES.astype("float64")),
        ("x", numpy.ones((), "float32")),
        ("x", [[1.0]]),
        ("x", numpy.zeros(17, "uint8")[1:].view("float32").reshape(2, 2)),
        ("y", ONES.astype("float16")),
        ("y", numpy.ones((3, 2), "float32")),
        ("y", ONES[:1]),
        ("dout", ONES[0]),
        ("dx", ONES),
        ("dx", ONES.copy().T),
        ("dx", numpy.frombuffer(bytes(16), "float32").reshape(2, 2)),
        ("dy", numpy.ones((2, 3), "float32")),
    ],
)
def test_a_wrong_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name}: "):
        sample.matmul_grad(**{"x": ONES, "y": ONES, "dout": ONES, name: value})


def error_of(program, **env):
    command = [sys.executable, "-c", f"import kernshard_sample as sample\n{program}"]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stderr


def test_a_cpu_without_bf16_gets_an_error_that_says_so():
    import_torch()
    program = "import torch; x = torch.ones(2, 2).bfloat16(); sample.matmul_grad(x, x, x)"
    assert "this CPU has no bf16 support" in error_of(program, ONEDNN_MAX_CPU_ISA="AVX2")


def test_the_package_imports_where_onednn_cannot_be_loaded(tmp_path):
    """A copy of the package is out of reach of the environment's library."""
    (tmp_path / "a/b/c").mkdir(parents=True)
    shutil.copytree(sample.__path__[0], tmp_path / "a/b/c/kernshard_sample")
    error = error_of("sample.matmul_grad(1, 1, 1)", PYTHONPATH=str(tmp_path / "a/b/c"))
    if "expected a DLPack tensor" in error:
        pytest.skip("this machine has a oneDNN of its own")
    assert "RuntimeError: matmul_grad: oneDNN was not found" in error
