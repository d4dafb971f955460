"""Kernshard's shipped kernels, for PyTorch, CuPy, JAX and any other DLPack tensor."""

from typing import Any, Literal

from kernshard_sample import _ext
from kernshard_sample._ext import available, built
from kernshard_sample._frameworks import (
    DEFAULT_STREAM,
    cuda_device,
    current_stream,
    empty_like,
    export,
)

__all__ = ["available", "built", "weight_only_linear"]


def weight_only_linear(
    x: Any,
    weight: Any,
    scale: Any,
    bias: Any = None,
    activation: Literal["relu", "gelu"] | None = None,
    *,
    out: Any = None,
    tile: int | None = None,
    stages: int | None = None,
) -> Any:
    """`activation(x @ (weight * scale[:, None]).T + bias)`, summed in float32.

    `x` is `[..., K]` in float16 or bfloat16, with K a multiple of 16, and `weight` is `[N, K]` in
    int8. `scale` and `bias` are `[N]`, in the dtype of `x`. GELU is the tanh form. `tile` and
    `stages` name an instantiation; by default the shape decides.
    """
    device = cuda_device("x", x)
    known_stream = current_stream(x, device)
    stream = known_stream or DEFAULT_STREAM
    inputs = (
        export("x", x, stream),
        export("weight", weight, stream),
        export("scale", scale, stream),
    )
    bias = None if bias is None else export("bias", bias, stream)
    if out is None:
        out = empty_like(x, (*x.shape[:-1], *weight.shape[:1]))
    _ext.weight_only_linear(
        *inputs, bias, export("out", out, stream), activation, tile, stages, stream
    )
    if known_stream is None or current_stream(out, device) != stream:
        _ext.synchronize(device, stream)  # the owner of `out` will not wait for this stream
    return out
