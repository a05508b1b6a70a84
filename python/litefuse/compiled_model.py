"""Takes the place of ai_edge_litert.compiled_model."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _native
from ._subgraph import ModelError, Slot, Subgraph
from .environment import Environment, EnvironmentOptions
from .interpreter import _extents, _load_model
from .options import (
    CpuKernelMode,
    CpuOptions,
    GpuOptions,
    HardwareAccelerator,
    IntelOpenVinoOptions,
    Options,
    QualcommOptions,
)
from .tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
    "TensorBuffer",
]

_Entry = TypeVar("_Entry")
_PLACEHOLDER = "<placeholder signature>"  # LiteRT's key for a model that has no signature.
_HOST_MEMORY = 1  # LiteRT's number for the kind of buffer that `create_from_host_memory` makes.


class _Signature(NamedTuple):
    key: str
    subgraph: int
    inputs: dict[str, int]  # The index of each name's tensor.
    outputs: dict[str, int]


class CompiledModel:
    """Runs a .tflite model on buffers that stay on the device, with the methods of LiteRT's CompiledModel.

    `from_file` and `from_buffer` also take the Interpreter's `backend`, `device`, `precision`, `storage`, `tune`,
    `tune_seconds` and `batch`. Models with one `environment` pass buffers to each other with no copy.
    """

    def __init__(
        self,
        model: _native.Model,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
        settings: Mapping[str, object],
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise ValueError("give either options or hardware_accel")
        texts = {key: str(value) for key, value in settings.items() if value is not None}
        if options is not None and options.gpu_options.enforce_f32:
            texts.setdefault("precision", "f32")
        self._model, self._environment = model, environment or Environment.create()
        self._context = self._environment.context_for(texts)
        with self._context.lock:
            main = Subgraph(model, 0, self._context.native.session(model, list(texts.items())))
        self._subgraphs = {0: main}
        self._signatures = [_Signature(s.key, s.subgraph, dict(s.inputs), dict(s.outputs)) for s in model.signatures]
        if not self._signatures:
            inputs, outputs = ({slot.key: slot.tensor for slot in slots} for slots in (main.inputs, main.outputs))
            self._signatures = [_Signature(_PLACEHOLDER, 0, inputs, outputs)]

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **settings: object,
    ) -> "CompiledModel":
        return cls(_load_model(model_path, None), hardware_accel, environment, options, settings)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **settings: object,
    ) -> "CompiledModel":
        return cls(_load_model(None, model_data), hardware_accel, environment, options, settings)

    @property
    def environment(self) -> Environment:
        return self._environment

    def close(self) -> None:
        """Frees the kernels and the weights. Buffers stay usable."""
        with self._context.lock:
            self._subgraphs.clear()

    def __enter__(self) -> "CompiledModel":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {signature.key: self._names(signature.key) for signature in self._signatures}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        return {"key": self._signature(index).key, **self._names(index)}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """-1 if there is no such signature."""
        return next((i for i, signature in enumerate(self._signatures) if signature.key == key), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        return self._describe(signature_key, self._inputs(signature_key))

    def get_output_tensor_details(self, signature_key: str) -> dict[str, dict[str, Any]]:
        return self._describe(signature_key, self._outputs(signature_key))

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_pick(self._inputs(signature_index), input_index))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_pick(self._outputs(signature_index), output_index))

    def is_fully_accelerated(self) -> bool:
        """False on the CPU reference."""
        return self._context.native.backend != "cpu"

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return self._buffer(_pick(self._inputs(signature_key), input_name))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return self._buffer(_pick(self._outputs(signature_key), output_name))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return [self._buffer(slot) for slot in self._inputs(signature_index).values()]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """It compiles the signature for its present input shapes, from which those of the outputs follow."""
        return [self._buffer(slot) for slot in self._outputs(signature_index).values()]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> bool:
        """With `strict`, only free extents may change. New buffers must follow."""
        return self._resize(signature_index, input_index, dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> bool:
        return self._resize(signature_key, input_name, dims, strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        """Returns when the outputs are ready. One buffer may be both an input and an output."""
        signature = self._signature(signature_key)
        for given, names in (input_map, signature.inputs), (output_map, signature.outputs):
            if given.keys() != names.keys():
                raise ValueError(f"the signature has {list(names)}, but there are buffers for {list(given)}")
        order = self._names(signature_key)
        inputs, outputs = [input_map[name] for name in order["inputs"]], [output_map[name] for name in order["outputs"]]
        self.run_by_index(self._signatures.index(signature), inputs, outputs)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        # A buffer on the host or on another device goes through the host, outside this device's lock.
        inputs = _paired(self._inputs(signature_index), input_buffers)
        values = {
            slot.tensor: buffer.read(math.prod(slot.shape), slot.dtype).reshape(slot.shape)
            for slot, buffer in inputs
            if self._own_memory(buffer) is None
        }
        with self._context.lock:
            outputs = _paired(self._outputs(signature_index), output_buffers)
            subgraph = self._subgraph(signature_index)
            for slot, buffer in inputs:
                _native.bind_input(subgraph.session, slot.position, self._own_memory(buffer))
                if slot.tensor in values:
                    subgraph.set(slot.tensor, values[slot.tensor])
            for slot, buffer in dict(outputs).items():
                _native.bind_output(subgraph.session, slot.position, self._own_memory(buffer))
            subgraph.run()
            # Two names may have one tensor, which is bound to the last of their buffers.
            bound = {slot: buffer for slot, buffer in dict(outputs).items() if self._own_memory(buffer) is not None}
            results = [
                (buffer, subgraph.output(slot.tensor)) for slot, buffer in outputs if bound.get(slot) is not buffer
            ]
        for buffer, value in results:
            buffer.write(value)

    def _own_memory(self, buffer: TensorBuffer) -> _native.Buffer | None:
        memory = buffer._live_memory()
        return memory if buffer._context is self._context and not isinstance(memory, np.ndarray) else None

    def _signature(self, which: int | str) -> _Signature:
        return _pick({signature.key: signature for signature in self._signatures}, which)

    def _subgraph(self, which: int | str) -> Subgraph:
        if not self._subgraphs:
            raise RuntimeError("the model has been closed")
        index = self._signature(which).subgraph
        if index not in self._subgraphs:
            self._subgraphs[index] = Subgraph(self._model, index, self._subgraphs[0].session.deferred_subgraph(index))
        return self._subgraphs[index]

    def _inputs(self, which: int | str) -> dict[str, Slot]:
        with self._context.lock:
            return _named(self._subgraph(which).inputs, self._signature(which).inputs)

    def _outputs(self, which: int | str, compiles: bool = True) -> dict[str, Slot]:
        with self._context.lock:
            if compiles:
                self._subgraph(which).allocate()
            return _named(self._subgraph(which).outputs, self._signature(which).outputs)

    def _names(self, which: int | str) -> dict[str, list[str]]:
        return {"inputs": list(self._inputs(which)), "outputs": list(self._outputs(which, compiles=False))}

    def _resize(self, signature: int | str, which: int | str, dims: Sequence[int], strict: bool) -> bool:
        with self._context.lock:
            self._subgraph(signature).resize(_pick(self._inputs(signature), which).tensor, _extents(dims), strict)
        return True

    def _buffer(self, slot: Slot) -> TensorBuffer:
        return TensorBuffer(slot.dtype, slot.shape, self._context)

    def _describe(self, key: str, slots: Mapping[str, Slot]) -> dict[str, dict[str, Any]]:
        tensor = self._subgraph(key).tensor
        return {
            name: {
                "name": tensor(slot.tensor).name,
                "index": slot.tensor,
                "dtype": slot.dtype.name,
                "shape": list(slot.shape),
            }
            for name, slot in slots.items()
        }


def _pick(entries: Mapping[str, _Entry], which: int | str) -> _Entry:
    """By name or by position."""
    if isinstance(which, str) and which in entries:
        return entries[which]
    if not isinstance(which, str) and 0 <= which < len(entries):
        return list(entries.values())[which]
    raise ModelError(f"there is no {which!r} among {list(entries)}")


def _named(slots: Sequence[Slot], tensors: Mapping[str, int]) -> dict[str, Slot]:
    """In the subgraph's order, as LiteRT has them."""
    return {name: slot for slot in slots for name, tensor in tensors.items() if tensor == slot.tensor}


def _requirements(slot: Slot) -> dict[str, Any]:
    return {"buffer_size": math.prod(slot.shape) * slot.dtype.itemsize, "supported_types": [_HOST_MEMORY]}


def _paired(slots: Mapping[str, Slot], buffers: Sequence[TensorBuffer]) -> list[tuple[Slot, TensorBuffer]]:
    if len(buffers) != len(slots):
        raise ModelError(f"there are {len(buffers)} buffers for {list(slots)}")
    for (name, slot), buffer in zip(slots.items(), buffers, strict=True):
        if buffer._dtype != slot.dtype:
            raise ModelError(f'"{name}" is {slot.dtype}, but its buffer holds {buffer._dtype}')
    return list(zip(slots.values(), buffers, strict=True))
