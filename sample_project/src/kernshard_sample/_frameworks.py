"""What DLPack leaves to each framework: the current stream, and new tensors."""

import sys
from typing import Any

_CUDA = 2  # DLPack's device type
DEFAULT_STREAM = 1  # DLPack's and CUDA's number for the legacy default stream


def cuda_device(name: str, tensor: Any) -> int:
    if not hasattr(tensor, "__dlpack_device__"):
        raise TypeError(f"{name}: expected a DLPack tensor, got {type(tensor).__name__}")
    kind, index = tensor.__dlpack_device__()
    if kind != _CUDA:
        raise ValueError(f"{name}: it must be on a CUDA device")
    return int(index)


def current_stream(tensor: Any, device: int) -> int | None:
    """The stream that the tensor's framework is using, or None if it does not tell."""
    if torch := _owner(tensor, "torch", "Tensor"):
        return int(torch.cuda.current_stream(device).cuda_stream) or DEFAULT_STREAM
    if cupy := _owner(tensor, "cupy", "ndarray"):
        return int(cupy.cuda.get_current_stream(device).ptr) or DEFAULT_STREAM
    return None


def empty_like(tensor: Any, shape: tuple[int, ...]) -> Any:
    if _owner(tensor, "torch", "Tensor"):
        return tensor.new_empty(shape)
    if cupy := _owner(tensor, "cupy", "ndarray"):
        with tensor.device:
            return cupy.empty(shape, tensor.dtype)
    if hasattr(tensor, "__array_namespace__"):
        return tensor.__array_namespace__().empty(shape, dtype=tensor.dtype, device=tensor.device)
    raise TypeError(f"out: needed, since {type(tensor).__name__} offers no way to make a tensor")


def export(name: str, tensor: Any, stream: int) -> object:
    """The tensor's DLPack capsule, ready for use on `stream`."""
    device = cuda_device(name, tensor)
    try:
        if torch := _owner(tensor, "torch", "Tensor"):
            if tensor.requires_grad and torch.is_grad_enabled():
                raise BufferError("this operator has no gradient; call it under torch.no_grad()")
            if current_stream(tensor, device) == stream:
                return torch.utils.dlpack.to_dlpack(tensor.resolve_neg())
            tensor = tensor.detach()
        return tensor.__dlpack__(stream=stream)
    except BufferError as error:
        raise ValueError(f"{name}: {error}") from error


def _owner(tensor: Any, module: str, class_name: str) -> Any:
    """The framework `module` if the tensor is one of its own. Nothing is imported."""
    framework = sys.modules.get(module)
    return framework if framework and isinstance(tensor, getattr(framework, class_name)) else None
