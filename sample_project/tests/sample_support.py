"""What the operators' tests share."""

import os
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import numpy
import pytest
from hypothesis import settings
from hypothesis import strategies as st

sample = pytest.importorskip("kernshard_sample", reason="the sample is not installed")

DTYPE_NAMES = {
    "bool": "bool",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


def import_torch():
    return pytest.importorskip("torch", reason="the reference needs PyTorch")


def needs_gpu(family):
    return pytest.mark.skipif(
        not sample.available(family),
        reason="runs kernels, and this machine has no GPU that they run on",
    )


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def dtype_of(label):
    return getattr(import_torch(), DTYPE_NAMES[label])


def require_gpu_memory(gibibytes):
    torch = import_torch()
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < gibibytes << 30:
        pytest.skip(f"needs {gibibytes} GiB of free GPU memory")


@contextmanager
def calls(family, key):
    """Under `in_logged_process`: the block must ask for this key, and for no other new one."""
    with Path(os.environ["KERNSHARD_DISPATCH_LOG"]).open("a+") as log:
        yield
        logged = [line.strip() for line in log if line.startswith(f"{family}: ")]
    text = ", ".join(f"{axis}={str(label).lower()}" for axis, label in key.items())
    assert logged == [f"{family}: {text}"], f"meant {text}, but called {logged}"


@st.composite
def layouts(draw, rank):
    """A function that copies a tensor into a view: permuted, stepped, padded and off alignment."""
    if draw(st.booleans()):
        return lambda tensor: tensor
    order = draw(st.permutations(range(rank)))
    steps = draw(st.lists(st.sampled_from([1, 1, 1, 2]), min_size=rank, max_size=rank))
    padding = draw(st.sampled_from([0, 0, 1, 8]))
    offset = draw(st.sampled_from([0, 0, 1, 2, 8]))

    def copy(tensor):
        strides, span = [0] * rank, 1
        for axis in order:
            strides[axis] = span * steps[axis]
            span = strides[axis] * max(tensor.shape[axis], 1) + padding
        view = tensor.new_zeros(offset + span).as_strided(tensor.shape, strides, offset)
        return view.copy_(tensor)

    return copy


def device_activity(function):
    """What the GPU did during a call, and which CUDA functions the host called."""
    torch = import_torch()
    function()
    torch.cuda.synchronize()
    kinds = torch.profiler.ProfilerActivity
    profile = torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA])
    with profile, torch.profiler.record_function("call"):
        function()
    events = profile.events()
    on_host = [event for event in events if event.device_type.name == "CPU"]
    span = next(event.time_range for event in on_host if event.name == "call")
    return (
        [
            event.name
            for event in events
            if event.device_type.name != "CPU" and event.name != "call"
        ],
        [
            event.name
            for event in on_host
            if event.name.startswith("cu") and span.start <= event.time_range.start <= span.end
        ],
    )


def skip_unless_it_runs(label):
    ones = (
        numpy.ones((2, 2), "float32")
        if label == "f32"
        else import_torch().ones(2, 2, dtype=dtype_of(label))
    )
    try:
        sample.matmul_grad(ones, ones, ones)
    except RuntimeError as error:
        pytest.skip(str(error))


def needs_onednn():
    # Beside oneDNN's wheel, as in CI, a build that missed it is a failure.
    if not list(metadata.distributions(name="onednn-cpu-gomp")):
        skip_unless_it_runs("f32")
