"""One subgraph's session, with tensors named by their indices and held in NumPy's arrays. The caller holds the lock."""

import operator
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _details, _dlpack, _native

# A smaller output is copied sooner than its memory is wrapped in an array.
_MIN_TAKEN_BYTES = 32 << 10


class ModelError(RuntimeError, ValueError):
    """The model cannot run as asked. That is a bad value, and LiteRT raises a RuntimeError for it."""


class Slot(NamedTuple):
    """An input or an output."""

    position: int
    tensor: int
    key: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    size: int = 0  # In bytes.


class _Lease:
    """Lives as long as any view of an array that `tensor()` gave out."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


def integer(value: SupportsIndex, what: str) -> int:
    number = operator.index(value)
    if number.bit_length() > 63:
        raise ValueError(f"{what} is out of range: {number}")
    return number


def find_tensor(model: _native.Model, subgraph: int, index: int) -> _native.Tensor:
    count = model.tensor_count(subgraph)
    if not 0 <= operator.index(index) < count:
        raise ValueError(f"there is no tensor {index}: the model has {count}")
    return model.tensor(subgraph, operator.index(index))


def constant_value(model: _native.Model, subgraph: int, index: int) -> NDArray[Any] | None:
    tensor = find_tensor(model, subgraph, index)
    if not tensor.is_constant:
        return None
    data = model.constant(subgraph, operator.index(index))
    return np.frombuffer(data, _details.dtype_of(tensor)).reshape(tensor.shape).copy()


def _for_native(array: NDArray[Any]) -> NDArray[Any]:
    """The native module does not know bfloat16."""
    return _details.bytes_of(array) if array.dtype.kind == "V" else array


def _as_model_error(step: Callable[..., None], *arguments: Any) -> None:
    try:
        step(*arguments)
    except ValueError as error:
        raise ModelError(str(error)) from None


class Subgraph:
    def __init__(self, model: _native.Model, index: int, session: _native.Session) -> None:
        self._model, self._index, self.session = model, index, session
        self._has_started = False  # With the present shapes.
        # What `tensor()` gives out are copies on the host. Those given out since the last run may have changed.
        self._mirrors: dict[int, NDArray[Any]] = {}
        self._changed: set[int] = set()
        self._leases: weakref.WeakSet[_Lease] = weakref.WeakSet()
        self._read_slots()

    def tensor(self, index: int) -> _native.Tensor:
        return find_tensor(self._model, self._index, index)

    def resize(self, index: int, shape: Sequence[int], strict: bool = False) -> None:
        slot = self._input_of.get(index)
        if slot is None and 0 <= index < self._model.tensor_count(self._index) and self.tensor(index).is_variable:
            self.drop_mirrors()
            _as_model_error(self.session.resize_variable, index, list(shape))
            return
        if slot is None:
            raise ModelError(
                f"cannot resize tensor {index}, which is not an input; the inputs are {list(self._input_of)}"
            )
        if strict and not self._accepts(slot, shape):
            free = self._input_infos[slot.position].shape_signature
            raise RuntimeError(f"cannot resize {self._label(index)} to {list(shape)}: only -1 in {free} is free")
        if tuple(shape) != slot.shape:
            self.drop_mirrors()
            _as_model_error(self.session.resize_input, slot.position, list(shape))
            self._read_slots()

    def allocate(self) -> None:
        if not self.session.is_prepared:
            _as_model_error(self.session.prepare)
            self._has_started = False
            self._read_slots()

    def set(self, index: int, array: NDArray[Any]) -> None:
        slot = self._input_of.get(index)
        if slot is None:
            tensor = self.tensor(index)
            if not tensor.is_variable:
                raise ValueError(
                    f"{self._label(index)} is not an input or a variable; the inputs are {list(self._input_of)}"
                )
            slot = Slot(-1, index, tensor.name, _details.dtype_of(tensor), tuple(self.shape(index)))
        if array.dtype != slot.dtype or array.shape != slot.shape:
            raise self._misfit(slot, array.dtype, array.shape)
        self._require_allocation("set_tensor", ValueError)
        if index in self._mirrors:
            self._mirrors[index][...] = array
        self._write(index, array)

    def run(self) -> None:
        self._require_allocation("invoke", RuntimeError)
        if self._mirrors:
            self.drop_mirrors(keep=[index for index in self._input_of if not self.tensor(index).is_variable])
        self._has_started = True
        _as_model_error(self.session.run)
        self._follow_outputs()

    def get(self, index: int) -> NDArray[Any]:
        if index in self._mirrors:
            return self._mirrors[index].copy()
        if (slot := self._output_of.get(index)) and self._has_started and index not in self._input_of:
            self._require_allocation("get_tensor", ValueError)
            return self._output(slot)
        tensor = self.tensor(index)
        if (value := constant_value(self._model, self._index, index)) is not None:
            return value
        self._require_allocation("get_tensor", ValueError)
        if index not in self._input_of and not tensor.is_variable:
            if slot is None and not self.session.is_kept(index):
                raise ValueError(
                    f"{self._label(index)} is fused away; to read it, make the interpreter with keep_tensors=[{index}]"
                )
            if not self._has_started:
                return np.zeros(self.shape(index), _details.dtype_of(tensor))
        shape, data = self.session.read_tensor(index)
        return np.frombuffer(data, _details.dtype_of(tensor)).reshape(shape).copy()

    def output(self, index: int) -> NDArray[Any]:
        """Of the last run, even if the tensor is an input too."""
        return self._output(self._output_of[index])

    def shape(self, index: int) -> list[int]:
        return self.session.tensor_shape(index)

    def keep_all_tensors(self) -> None:
        self.session.keep_tensors(list(range(self._model.tensor_count(self._index))))

    def view(self, index: int) -> NDArray[Any]:
        if index not in self._mirrors:
            self._mirrors[index] = self.get(index)
            # A write to a constant could not reach the compiled kernels.
            self._mirrors[index].flags.writeable = not self.tensor(index).is_constant
        if index in self._input_of or self.tensor(index).is_variable:
            self._changed.add(index)
        lease = _Lease(self._mirrors[index])
        self._leases.add(lease)
        return np.asarray(lease)

    def require_no_views(self) -> None:
        if self._mirrors and self._leases:
            raise RuntimeError(
                "There is at least 1 reference to internal data: an array from tensor() is still alive. "
                "Keep the function that tensor() returns, and not its result."
            )

    def drop_mirrors(self, keep: Iterable[int] = ()) -> None:
        """Sends what was written into them to the session."""
        while self._changed:
            index = self._changed.pop()
            self._write(index, self._mirrors[index])
        self._mirrors = {index: self._mirrors[index] for index in keep if index in self._mirrors}

    def clear_variable_mirrors(self) -> None:
        """After the variables were reset."""
        for index, mirror in list(self._mirrors.items()):
            if self.tensor(index).is_variable:
                mirror[...] = np.frombuffer(self.session.read_tensor(index)[1], mirror.dtype).reshape(mirror.shape)

    def call(self, values: Sequence[Any], any_shape: bool = False) -> dict[str, Any]:
        """Takes a tensor of any library for each input. Only free extents may change, unless `any_shape` is set."""
        if self._mirrors:
            self.require_no_views()
            self.drop_mirrors()
        on_gpu = [value if _dlpack.is_on_gpu(value) else None for value in values]
        tensors = [_dlpack.to_numpy(value) if gpu is None else gpu for value, gpu in zip(values, on_gpu, strict=True)]
        resizes = []
        for slot, tensor, gpu in zip(self.inputs, tensors, on_gpu, strict=True):
            shape = getattr(tensor, "shape", slot.shape)
            if shape != slot.shape:
                resizes.append((slot.tensor, shape))
            if (gpu is None and tensor.dtype != slot.dtype) or not (
                any_shape or shape == slot.shape or self._accepts(slot, shape)
            ):
                raise self._misfit(slot, getattr(tensor, "dtype", ""), shape)
        for index, shape in resizes:
            self.resize(index, shape)
        self.allocate()
        on_host = [position for position, gpu in enumerate(on_gpu) if gpu is None]
        for position in on_host:
            self.session.set_input(position, _for_native(tensors[position]))
        if len(on_host) == len(values):
            self.run()
            convert = _dlpack.host_converter(values[0] if values else None)
            return {slot.key: convert(self._output(slot)) for slot in self.outputs}
        outputs = _dlpack.run_on_gpu(self.session, on_gpu)
        self._has_started = True
        self._follow_outputs()
        return {slot.key: output for slot, output in zip(self.outputs, outputs, strict=True)}

    def _write(self, index: int, array: NDArray[Any]) -> None:
        if slot := self._input_of.get(index):
            self.session.set_input(slot.position, _for_native(array))
        else:
            self.session.write_variable(index, _for_native(array))

    def _output(self, slot: Slot) -> NDArray[Any]:
        if slot.size >= _MIN_TAKEN_BYTES and (taken := self.session.take_output(slot.position, slot.size)) is not None:
            return np.ndarray(slot.shape, slot.dtype, taken)
        array = np.empty(slot.shape, slot.dtype)
        self.session.get_output(slot.position, _for_native(array))
        return array

    def _read_slots(self) -> None:
        self._input_infos = self.session.inputs()
        self.inputs, self.outputs = (
            [
                Slot(
                    i,
                    info.tensor,
                    info.name,
                    _details.dtype_of(self.tensor(info.tensor)),
                    tuple(info.shape),
                    info.bytes,
                )
                for i, info in enumerate(infos)
            ]
            for infos in (self._input_infos, self.session.outputs())
        )
        self._input_of = {slot.tensor: slot for slot in self.inputs}
        self._output_of = {slot.tensor: slot for slot in self.outputs}

    def _follow_outputs(self) -> None:
        if not self.session.has_fixed_shapes:
            self._read_slots()

    def _accepts(self, slot: Slot, shape: Sequence[int]) -> bool:
        return self._input_infos[slot.position].accepts(list(shape))

    def _require_allocation(self, method: str, error: type[Exception]) -> None:
        if not self.session.is_prepared:
            raise error(f"call allocate_tensors() before {method}(), and again after resizing an input")

    def _label(self, index: int) -> str:
        return f'tensor {index} ("{self.tensor(index).name}")'

    def _misfit(self, slot: Slot, dtype: Any, shape: Sequence[int]) -> ValueError:
        return ValueError(
            f"cannot set {self._label(slot.tensor)}: it takes {slot.dtype} {list(slot.shape)}, "
            f"but the array is {dtype} {list(shape)}"
        )
