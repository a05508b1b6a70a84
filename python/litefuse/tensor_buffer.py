"""Takes the place of ai_edge_litert.tensor_buffer."""

import math
import operator
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _details, _dlpack, _native

__all__ = ["TensorBuffer"]


class Context:
    """An open device, and the lock of all that works on it."""

    def __init__(self, options: list[tuple[str, str]]) -> None:
        self.native = _native.DeviceContext(options)
        self.lock = threading.RLock()


class TensorBuffer:
    """An input or an output of a CompiledModel. It stays on the device between runs, and begins as zeros.

    It is a DLPack tensor. On CUDA, `torch.from_dlpack(buffer)` shares its memory; elsewhere it gets a copy.
    """

    def __init__(self, dtype: np.dtype[Any], shape: Sequence[int], home: Context | NDArray[Any]) -> None:
        self._dtype, self._shape = dtype, tuple(shape)
        self._size = math.prod(shape) * dtype.itemsize
        self._context = home if isinstance(home, Context) else None
        self._memory: _native.Buffer | NDArray[np.uint8] | None
        if isinstance(home, Context):
            with home.lock:
                self._memory = _native.Buffer(home.native, self._size)
        else:
            self._memory = _details.bytes_of(home)

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> "TensorBuffer":
        """Wraps an array with no copy. Each run reads its present values, or writes into it."""
        if not isinstance(data_array, np.ndarray) or not data_array.flags.c_contiguous:
            raise ValueError("data_array must be a contiguous NumPy array")
        return cls(data_array.dtype, data_array.shape, data_array)

    def write(self, data_array: ArrayLike) -> None:
        """Copies a host tensor of the buffer's type into its first elements."""
        if _dlpack.is_on_gpu(data_array):
            raise ValueError("to write a CUDA tensor, copy it into from_dlpack(buffer) with its own library")
        array = _dlpack.to_numpy(data_array)
        self._check(array.dtype, array.size)
        memory = self._live_memory()
        if isinstance(memory, np.ndarray):
            memory[: array.nbytes] = _details.bytes_of(array)
        elif self._context is not None:
            with self._context.lock:
                memory.write(_details.bytes_of(array))

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        """A new flat array of the first elements."""
        self._check(np.dtype(output_dtype), operator.index(num_elements))
        array = np.empty(num_elements, output_dtype)
        memory = self._live_memory()
        if isinstance(memory, np.ndarray):
            _details.bytes_of(array)[:] = memory[: array.nbytes]
        elif self._context is not None:
            with self._context.lock:
                memory.read(_details.bytes_of(array))
        return array

    def get_tensor_details(self) -> dict[str, Any]:
        """The name of its type, and its shape."""
        return {"dtype": self._dtype.name, "shape": list(self._shape)}

    def destroy(self) -> None:
        """Lets go of the memory."""
        self._memory = None

    def __dlpack_device__(self) -> tuple[int, int]:
        shared = self._on_cuda()
        return (1, 0) if shared is None else shared.__dlpack_device__()

    def __dlpack__(self, *, stream: Any = None, copy: bool | None = None, **options: Any) -> Any:
        if (shared := self._on_cuda()) is not None:
            return shared.__dlpack__(stream=stream, copy=copy, **options)
        memory = self._live_memory()
        if isinstance(memory, np.ndarray) and not copy:
            return memory.view(self._dtype).reshape(self._shape).__dlpack__(**options)
        if copy is False:
            raise BufferError("this buffer's memory cannot be shared; only a CUDA device's can")
        return self.read(math.prod(self._shape), self._dtype).reshape(self._shape).__dlpack__(**options)

    def _on_cuda(self) -> _dlpack.DeviceTensor | None:
        memory = self._live_memory()
        if self._context is None or isinstance(memory, np.ndarray) or self._context.native.backend != "cuda":
            return None
        with self._context.lock:
            memory.read(np.empty(min(self._size, 1), np.uint8))  # It waits for the buffer's earlier writes.
            return _dlpack.DeviceTensor(
                _native.share_buffer(self._context.native, memory, self._dtype.name, self._shape)
            )

    def _live_memory(self) -> "_native.Buffer | NDArray[np.uint8]":
        if self._memory is None:
            raise ValueError("the buffer has been destroyed")
        return self._memory

    def _check(self, dtype: np.dtype[Any], count: int) -> None:
        if dtype != self._dtype or not 0 <= count * dtype.itemsize <= self._size:
            raise ValueError(f"the buffer holds {self._dtype} {list(self._shape)}, and not {count} of {dtype}")
