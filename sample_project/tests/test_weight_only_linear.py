import itertools

import pytest

sample = pytest.importorskip("kernshard_sample", reason="the sample is not installed")
needs_gpu = pytest.mark.skipif(
    not sample.available(), reason="runs kernels, and this machine has no GPU that they run on"
)

# (M, N, K): single elements, partial tiles on every side, several bands, and a long main loop.
SHAPES = [(1, 1, 16), (7, 129, 48), (130, 250, 208), (2200, 264, 64), (33, 384, 4112)]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch", reason="the float64 reference needs PyTorch")
    torch.manual_seed(0)
    return torch


def operands(torch, m, n, k, dtype="f16"):
    dtype = {"f16": torch.float16, "bf16": torch.bfloat16}[dtype]
    return {
        "x": torch.randn(m, k, device="cuda").to(dtype),
        "weight": torch.randint(-128, 128, (n, k), device="cuda", dtype=torch.int8),
        "scale": ((0.5 + torch.rand(n, device="cuda")) / (74 * max(k, 1) ** 0.5)).to(dtype),
        "bias": torch.randn(n, device="cuda").to(dtype),
    }


def assert_right(torch, y, x, weight, scale, bias=None, activation=None):
    """Within one rounding of the float64 result, plus what summing in float32 can lose."""
    exact = x.double() @ (weight.double() * scale.double()[:, None]).T
    if bias is not None:
        exact += bias.double()
    if activation == "relu":
        exact = exact.relu()
    if activation == "gelu":
        exact = torch.nn.functional.gelu(exact, approximate="tanh")
    assert y.dtype == x.dtype
    torch.testing.assert_close(y.double(), exact, rtol=torch.finfo(x.dtype).eps / 2, atol=1e-4)


def test_every_key_is_built():
    axes = ["f16", "bf16"], [16, 64, 128], [3, 4], ["none", "bias", "bias_relu", "bias_gelu"]
    assert [tuple(key.values()) for key in sample.built()] == list(itertools.product(*axes))


def test_what_is_not_a_cuda_tensor_is_named():
    numpy = pytest.importorskip("numpy")
    with pytest.raises(ValueError, match="x: it must be on a CUDA device"):
        sample.weight_only_linear(numpy.ones((1, 16), "float16"), None, None)
    with pytest.raises(TypeError, match="x: expected a DLPack tensor, got list"):
        sample.weight_only_linear([1.0], None, None)


@needs_gpu
@pytest.mark.parametrize("key", sample.built(), ids=lambda key: "-".join(map(str, key.values())))
def test_matches_float64(torch, key):
    for m, n, k in SHAPES:
        inputs = operands(torch, m, n, k, key["dtype"])
        inputs["activation"] = key["epilogue"].partition("_")[2] or None
        if key["epilogue"] == "none":
            del inputs["bias"]
        # An unaligned view of a poisoned buffer shows missing and stray writes alike.
        frame = inputs["x"].new_full((m + 2, n + 3), torch.nan)
        for out in (None, frame[1:-1, 1:-2]):
            y = sample.weight_only_linear(**inputs, out=out, tile=key["tile"], stages=key["stages"])
            assert_right(torch, y, **inputs)
        assert frame.isnan().sum() == frame.numel() - m * n


@needs_gpu
@pytest.mark.parametrize("dtype", [0, 1])
def test_every_weight_is_converted_exactly(torch, dtype):
    dtype = [torch.float16, torch.bfloat16][dtype]
    values = torch.arange(-128, 128, device="cuda").to(torch.int8)
    weight = torch.stack([values.roll(shift) for shift in range(256)])
    x = torch.eye(256, device="cuda", dtype=dtype)
    assert torch.equal(sample.weight_only_linear(x, weight, x.sum(0)), weight.T.to(dtype))


@needs_gpu
@pytest.mark.parametrize("shape", [(0, 8, 32), (4, 0, 32), (4, 8, 0)])
def test_empty_tensors(torch, shape):
    inputs = operands(torch, *shape)
    assert_right(torch, sample.weight_only_linear(**inputs), **inputs)


@needs_gpu
def test_batches_views_and_an_activation_without_bias(torch):
    inputs = operands(torch, 24, 40, 64) | {"bias": None, "activation": "gelu"}
    wide = torch.randn(24, 96, device="cuda").half()[:, 16:80]
    x = inputs.pop("x")
    for view in (x[0], x.view(2, 3, 4, 64), wide, x[::2], x[:1].expand(5, 64)):
        assert_right(torch, sample.weight_only_linear(view, **inputs), view, **inputs)


@needs_gpu
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("x", lambda t: t["x"].float()),
        ("x", lambda t: t["x"].T.contiguous().T),
        ("x", lambda t: t["x"].new_zeros(4, 40)[:, 1:33]),
        ("x", lambda t: t["x"][:, :24]),
        ("x", lambda t: t["x"].view(2, 2, 32).transpose(0, 1)),
        ("x", lambda t: t["x"].requires_grad_()),
        ("weight", lambda t: t["weight"].cpu()),
        ("weight", lambda t: t["weight"].half()),
        ("weight", lambda t: t["weight"][:, :16]),
        ("scale", lambda t: t["scale"].bfloat16()),
        ("scale", lambda t: t["scale"].repeat(2)[::2]),
        ("bias", lambda t: t["bias"][1:]),
        ("out", lambda t: t["x"]),
        ("out", lambda t: t["x"].new_empty(1, 32).expand(4, 32)),
        ("out", lambda t: t["x"].new_empty(5, 32)),
        ("activation", lambda t: "swish"),
    ],
)
def test_a_wrong_argument_is_named(torch, name, spoil):
    inputs = operands(torch, 4, 32, 32)
    with pytest.raises((TypeError, ValueError), match=f"^{name}: "):
        sample.weight_only_linear(**inputs | {name: spoil(inputs)})


@needs_gpu
def test_runs_on_the_current_stream(torch):
    """A graph captures only what is launched on the stream that is current."""
    inputs = operands(torch, 8, 64, 64)
    sample.weight_only_linear(**inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = sample.weight_only_linear(**inputs)
    inputs["x"].normal_()
    graph.replay()
    assert_right(torch, y, **inputs)


@needs_gpu
@pytest.mark.parametrize("module", ["cupy", "jax.numpy"])
def test_other_frameworks_get_their_own_tensors_back(torch, module, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    framework = pytest.importorskip(module)
    inputs = operands(torch, 9, 24, 64)
    theirs = {name: framework.from_dlpack(tensor) for name, tensor in inputs.items()}
    y = sample.weight_only_linear(**theirs)
    assert type(y) is type(theirs["x"])
    assert_right(torch, torch.from_dlpack(y), **inputs)
