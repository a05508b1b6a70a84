"""LiteRT's Interpreter interface over litefuse's engine."""

import operator
import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _dlpack, _native


class _Slot(NamedTuple):
    """An input or an output."""

    position: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def _load_model(path: str | os.PathLike[str] | None, content: bytes | None) -> _native.Model:
    if path is not None and content is None:
        encoded = os.fsencode(path)
        if b"\0" in encoded:
            raise ValueError("model_path holds a null byte; a model's bytes go in model_content")
        return _native.Model.from_file(encoded)
    if content is not None and path is None:
        return _native.Model.from_bytes(np.frombuffer(content, np.uint8))
    raise ValueError("give either model_path or model_content")


def _integer(value: SupportsIndex, what: str) -> int:
    number = operator.index(value)
    if number.bit_length() > 63:
        raise ValueError(f"{what} is out of range: {number}")
    return number


def _in_order(keys: list[str], given: tuple[Any, ...], named: Mapping[str, Any]) -> list[Any]:
    if len(given) == 1 and isinstance(given[0], dict):
        given, named = (), {**given[0], **named}
    if len(given) > len(keys) or set(named) != set(keys[len(given) :]):
        raise ValueError(f"the model takes the inputs {keys}")
    return [*given, *(named[key] for key in keys[len(given) :])]


class Interpreter:
    """Runs a .tflite model, with the methods of LiteRT's Interpreter.

    Args:
        model_path: A .tflite file.
        model_content: Or its bytes.
        backend: "cuda", "metal", "vulkan", "opencl", or "cpu" for the reference. The default is the fastest present.
        device: An index from `litefuse devices`, or part of a name.
        precision: "f32", the default, "f32_f16", which stores half and computes in float, or "f16".
        storage: For intermediate tensors, as in "buffer" or "texture_2d". The default depends on the device.
        tune: "none", the default, chooses kernels by rules. "fast" and "full" time candidates, and store the result.
        tune_seconds: A budget for that search. The default is 10 for "fast", and no limit for "full".
        batch: Independent runs at once: the leading 1 of each input and output becomes this.

    LITEFUSE_BACKEND and the like set the defaults. A bad model, array or option raises
    ValueError, and a device that is missing or fails raises RuntimeError.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        *,
        backend: str | None = None,
        device: int | str | None = None,
        precision: str | None = None,
        storage: str | None = None,
        tune: str | None = None,
        tune_seconds: float | None = None,
        batch: int | None = None,
    ) -> None:
        if tune_seconds == 0:
            raise ValueError('tune_seconds must be positive; tune="none" turns tuning off')
        self._model = _load_model(model_path, model_content)
        self._engine = _native.Engine(
            self._model,
            str(backend or ""),
            "" if device is None else str(device),
            str(precision or ""),
            1 if batch is None else _integer(batch, "batch"),
            str(storage or ""),
            str(tune or ""),
            float(tune_seconds or 0),
        )
        self._lock = threading.Lock()  # The engine works without the GIL.
        self._read_slots()

    @property
    def backend(self) -> str:
        """The back end that was taken."""
        return self._engine.backend

    @property
    def device(self) -> str:
        """The name of the device that was taken."""
        return self._engine.device

    @property
    def precision(self) -> str:
        """The precision in use. The reference has only "f32", and "f16" is "f32_f16" without half arithmetic."""
        return self._engine.precision

    def __repr__(self) -> str:
        return f"<litefuse.Interpreter on {self.device} ({self.backend}, {self.precision})>"

    def allocate_tensors(self) -> None:
        """Compiles the model for the present input shapes, unless that is done already."""
        with self._lock:
            self._engine.prepare()
            self._read_slots()

    def get_input_details(self) -> list[dict[str, Any]]:
        """Describes each input, with LiteRT's keys."""
        with self._lock:
            return [self._details(port) for port in self._engine.inputs()]

    def get_output_details(self) -> list[dict[str, Any]]:
        """Describes each output. The shapes follow a resized input at allocate_tensors()."""
        with self._lock:
            return [self._details(port) for port in self._engine.outputs()]

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Changes an input's shape; allocate_tensors() must follow. With `strict`, only free extents may change."""
        shape = [_integer(extent, "an extent") for extent in tensor_size]
        with self._lock:
            slot = self._input(input_index)
            free = self._tensor(input_index).shape_signature
            if strict and (len(shape) != len(free) or any(f not in (-1, n) for f, n in zip(free, shape, strict=True))):
                raise RuntimeError(f"cannot resize {self._label(input_index)} to {shape}: only -1 in {free} is free")
            self._engine.resize_input(slot.position, shape)
            self._read_slots()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies an array of exactly the input's type and shape. It stays until it is set again."""
        array = np.asarray(value, order="C")
        with self._lock:
            slot = self._input(tensor_index)
            if array.dtype != slot.dtype or array.shape != slot.shape:
                raise ValueError(
                    f"cannot set {self._label(tensor_index)}: it takes {slot.dtype} {list(slot.shape)}, "
                    f"but the array is {array.dtype} {list(array.shape)}"
                )
            self._require_allocation("set_tensor", ValueError)
            self._engine.write_input(slot.position, array)

    def invoke(self) -> None:
        """Runs the model, and returns when the outputs are ready."""
        with self._lock:
            self._require_allocation("invoke", RuntimeError)
            self._engine.run()

    def get_tensor(self, tensor_index: int) -> NDArray[Any]:
        """Returns a new array with the value of an input, an output or a constant."""
        with self._lock:
            slot = self._inputs.get(tensor_index) or self._outputs.get(tensor_index)
            if slot is None:
                return self._constant(tensor_index)
            self._require_allocation("get_tensor", ValueError)
            array = np.empty(slot.shape, slot.dtype)
            read = self._engine.read_input if tensor_index in self._inputs else self._engine.read_output
            read(slot.position, array)
            return array

    def __call__(self, *inputs: Any, **named: Any) -> dict[str, Any]:
        """Runs the model on tensors of any library, and returns new tensors of that library by name."""
        with self._lock:
            values = _in_order(self._input_keys, inputs, named)
            on_gpu = [x if _dlpack.is_on_gpu(x) else None for x in values]
            if not self._engine.is_prepared:
                self._engine.prepare()
                self._read_slots()
            for (index, slot), value, gpu in zip(self._inputs.items(), values, on_gpu, strict=True):
                if gpu is None:
                    array = _dlpack.to_numpy(value)
                    if array.dtype != slot.dtype or array.shape != slot.shape:
                        raise ValueError(f"{self._label(index)} takes {slot.dtype} {list(slot.shape)}")
                    self._engine.write_input(slot.position, array)
            if any(x is not None for x in on_gpu):
                return dict(zip(self._output_keys, _dlpack.run_on_gpu(self._engine, on_gpu), strict=True))
            self._engine.run()
        convert = _dlpack.host_converter(values[0] if values else None)
        return {port.key: convert(self.get_tensor(port.tensor)) for port in self._engine.outputs()}

    def _read_slots(self) -> None:
        self._input_keys = [port.key for port in self._engine.inputs()]
        self._output_keys = [port.key for port in self._engine.outputs()]
        self._inputs, self._outputs = (
            {p.tensor: _Slot(i, np.dtype(self._tensor(p.tensor).type), tuple(p.shape)) for i, p in enumerate(ports)}
            for ports in (self._engine.inputs(), self._engine.outputs())
        )

    def _require_allocation(self, method: str, error: type[Exception]) -> None:
        if not self._engine.is_prepared:
            raise error(f"call allocate_tensors() before {method}(), and again after resizing an input")

    def _tensor(self, index: int) -> _native.Tensor:
        if not 0 <= operator.index(index) < self._model.tensor_count:
            raise ValueError(f"there is no tensor {index}: the model has {self._model.tensor_count}")
        return self._model.tensor(operator.index(index))

    def _label(self, index: int) -> str:
        return f'tensor {index} ("{self._tensor(index).name}")'

    def _input(self, index: int) -> _Slot:
        if index not in self._inputs:
            raise ValueError(f"{self._label(index)} is not an input; the inputs are {list(self._inputs)}")
        return self._inputs[index]

    def _constant(self, index: int) -> NDArray[Any]:
        tensor = self._tensor(index)
        data = tensor.constant
        if data is None:
            raise ValueError(f"{self._label(index)} is fused away: only inputs, outputs and constants can be read")
        return np.frombuffer(data, tensor.type).reshape(tensor.shape).copy()

    def _details(self, port: _native.Port) -> dict[str, Any]:
        tensor = self._tensor(port.tensor)
        # As in LiteRT, a model that declares no free extent has its present shape for a signature.
        signature = tensor.shape_signature if -1 in tensor.shape_signature else port.shape
        return {
            "name": tensor.name,
            "index": port.tensor,
            "shape": np.array(port.shape, np.int32),
            "shape_signature": np.array(signature, np.int32),
            "dtype": np.dtype(tensor.type).type,
            "quantization": (tensor.scales[0], tensor.zero_points[0]) if len(tensor.scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(tensor.scales, np.float32),
                "zero_points": np.array(tensor.zero_points, np.int64).astype(np.int32),
                "quantized_dimension": tensor.quantized_dimension,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }
