"""Runs a session on other libraries' tensors, and gives the outputs back in their kind."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

# DLPack's numbers for kinds of devices.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
# The modules with `from_dlpack`, by the package that defines a tensor's class.
_LIBRARIES = {"torch": "torch", "cupy": "cupy", "jax": "jax.numpy", "jaxlib": "jax.numpy"}


class DeviceTensor:
    """A finished output on a CUDA device, for any library's `from_dlpack`."""

    def __init__(self, array: _native.DeviceArray) -> None:
        self._array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._array.ordinal

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this tensor can be shared on its own device, but not copied")
        return self._array.capsule()


def _is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _library(value: Any) -> Any:
    name = "torch" if _is_torch(value) else _LIBRARIES.get(type(value).__module__.partition(".")[0], "")
    return sys.modules.get(name)


def is_on_gpu(value: Any) -> bool:
    if _is_torch(value) and value.is_cuda:
        return True
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return False
    kind = int(value.__dlpack_device__()[0])
    if kind not in (_CPU, _CUDA, _PINNED, _MANAGED):
        raise ValueError(f"a tensor is on a device of DLPack's kind {kind}; litefuse takes host and CUDA tensors")
    return kind in (_CUDA, _MANAGED)


def to_numpy(value: Any) -> NDArray[Any]:
    """A host tensor's values, dense, and with no copy if they are already."""
    if _is_torch(value):
        value = value.detach()
    if not isinstance(value, np.ndarray) and not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    try:
        return np.asarray(value, order="C")
    except TypeError as error:
        raise ValueError(f"cannot take a tensor of this type: {error}") from None


def host_converter(like: Any) -> Callable[[NDArray[Any]], Any]:
    """Makes NumPy's arrays into those of `like`'s library."""
    library = _library(like)
    if library is None:
        return lambda array: array
    convert: Callable[[NDArray[Any]], Any] = library.from_numpy if _is_torch(like) else library.from_dlpack
    return convert


def _run_in_torch_stream(session: _native.Session, tensors: Sequence[Any], device: int) -> list[Any]:
    # Tensor.__dlpack__ and torch.cuda.current_stream take longer than a small model does.
    torch = sys.modules["torch"]
    raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    stream = raw_stream(device) if raw_stream else torch.cuda.current_stream(device).cuda_stream
    dlpack = torch.utils.dlpack
    capsules = [None if x is None else dlpack.to_dlpack(x.resolve_neg().contiguous()) for x in tensors]
    return [dlpack.from_dlpack(array.capsule()) for array in _native.call_on_device(session, capsules, stream)]


def _export(tensor: Any, stream: int) -> Any:
    if _is_torch(tensor):
        tensor = tensor.detach().resolve_neg().contiguous()
    elif (library := _library(tensor)) is not None and library.__name__ == "cupy":
        tensor = library.asarray(tensor, order="C")
    return tensor.__dlpack__(stream=stream)


def run_on_gpu(session: _native.Session, tensors: Sequence[Any]) -> list[Any]:
    """`tensors` has None for each input that was written from the host."""
    given = [x for x in tensors if x is not None]
    if all(map(_is_torch, given)):
        return _run_in_torch_stream(session, tensors, given[0].get_device())
    stream = _native.own_stream(session)
    capsules = [None if x is None else _export(x, stream) for x in tensors]
    outputs = [DeviceTensor(array) for array in _native.call_on_device(session, capsules, None)]
    library = _library(given[0])
    return outputs if library is None else [library.from_dlpack(output) for output in outputs]
