"""Takes the place of ai_edge_litert.interpreter."""

import enum
import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _delegates, _details, _dlpack, _native
from ._delegates import Delegate, load_delegate
from ._subgraph import ModelError, Subgraph, constant_value, find_tensor, integer

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """LiteRT's sets of CPU kernels. With each of them, litefuse gives the answers of BUILTIN_REF."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _load_model(path: str | os.PathLike[str] | None, content: bytes | None) -> _native.Model:
    try:
        if path and (content is None or len(content) == 0):
            encoded = os.fsencode(path)
            if b"\0" in encoded:
                raise ValueError("model_path holds a null byte; a model's bytes go in model_content")
            return _native.Model.from_file(encoded)
        if content is not None and not path:
            return _native.Model.from_bytes(np.frombuffer(content, np.uint8))
    except ValueError as error:
        if "are not supported" in str(error):
            raise ModelError(str(error)) from None
        raise
    raise ValueError("give either model_path or model_content")


def _check_litert_arguments(num_threads: object, resolver: object) -> None:
    if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
        raise ValueError(f"num_threads is {num_threads!r}; it must be an int of 1 or more")
    if getattr(resolver, "name", None) not in OpResolverType.__members__:
        raise ValueError(f"{resolver!r} is not an OpResolverType")


def _extents(tensor_size: Iterable[int]) -> list[int]:
    sizes = np.asarray(tensor_size if isinstance(tensor_size, np.ndarray) else list(tensor_size))
    if sizes.ndim != 1:
        raise ValueError(f"a shape is a flat list, but this has {sizes.ndim} dimensions")
    return [integer(int(extent), "an extent") for extent in sizes]


class Interpreter:
    """Runs a .tflite model, with the methods of LiteRT's Interpreter.

    Args:
        model_path: A .tflite file.
        model_content: Or its bytes.
        experimental_preserve_all_tensors: Keeps every tensor readable, at the cost of all fusion.
        backend: "cuda", "metal", "vulkan", "opencl", "webgpu", or "cpu" for the reference. By default the fastest.
        device: An index from `litefuse devices`, or part of a name.
        precision: "f32", the default, "f32_f16", which stores fp16 and computes in fp32, or "f16".
        storage: For intermediate tensors, as in "buffer" or "texture_2d". The default depends on the device.
        tune: "none", the default, chooses kernels by rules. "fast" and "full" time candidates, and store the result.
        tune_seconds: A budget for that search. The default is 10 for "fast", and no limit for "full".
        batch: Independent runs at once: the leading 1 of each input and output becomes this; others gain an axis.
        keep_tensors: The indices or names of intermediate tensors that `get_tensor` is to read.

    LiteRT's other arguments concern its CPU kernels, and change no result here. LITEFUSE_BACKEND and the like set the
    defaults. A bad model, array or option raises ValueError, and a device that is missing or fails raises RuntimeError.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Iterable[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        backend: str | None = None,
        device: int | str | None = None,
        precision: str | None = None,
        storage: str | None = None,
        tune: str | None = None,
        tune_seconds: float | None = None,
        batch: int | None = None,
        keep_tensors: Iterable[int | str] | None = None,
    ) -> None:
        _check_litert_arguments(num_threads, experimental_op_resolver_type)
        if tune_seconds == 0:
            raise ValueError('tune_seconds must be positive; tune="none" turns tuning off')
        given = {
            "backend": backend,
            "device": device,
            "precision": precision,
            "storage": storage,
            "tune": tune,
            "tune_seconds": None if tune_seconds is None else float(tune_seconds),
            "batch": None if batch is None else integer(batch, "batch"),
        }
        options = _delegates.options_of(experimental_delegates or ())
        options |= {key: str(value) for key, value in given.items() if value is not None}
        self._model = _load_model(model_path, model_content)
        self._keeps_all = experimental_preserve_all_tensors
        self._compresses = experimental_compress_quantization_zero_points
        self._lock = threading.Lock()  # The sessions work without the GIL.
        self._main = Subgraph(self._model, 0, _native.Session(self._model, list(options.items())))
        self._subgraphs = {0: self._main}
        if keep_tensors is not None:
            self._main.session.keep_tensors(self._indices_of(keep_tensors))
        if self._keeps_all:
            self._main.keep_all_tensors()

    @property
    def backend(self) -> str:
        """The back end that was taken."""
        return self._main.session.backend

    @property
    def device(self) -> str:
        """The name of the device that was taken."""
        return self._main.session.device

    @property
    def precision(self) -> str:
        """The precision in use. The reference has only "f32", and "f16" is "f32_f16" without fp16 arithmetic."""
        return self._main.session.precision

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        """Whether details list equal zero points once."""
        return self._compresses

    def __repr__(self) -> str:
        return f"<litefuse.Interpreter on {self.device} ({self.backend}, {self.precision})>"

    def __call__(self, /, *inputs: Any, **named: Any) -> dict[str, Any]:
        """Runs the model on tensors of any DLPack library, and returns new tensors of that library by name.

        Inputs come in order or by name, as arguments or in one list, tuple or dict. CUDA tensors stay on the GPU.
        Free extents follow the inputs, and `allocate_tensors` is not needed.
        """
        with self._lock:
            if (
                named
                or len(inputs) != len(self._main.inputs)
                or (inputs and isinstance(inputs[0], list | tuple | Mapping))
            ):
                inputs = self._in_order(inputs, named)
            return self._main.call(inputs)

    def allocate_tensors(self) -> None:
        """Compiles the model for the present input shapes, unless that is done already."""
        with self._lock:
            self._main.require_no_views()
            self._main.allocate()

    def num_subgraphs(self) -> int:
        """The number of the model's subgraphs."""
        return self._model.subgraph_count

    def get_input_details(self) -> list[Details]:
        """Describes each input, with LiteRT's keys."""
        with self._lock:
            return [self._describe(0, slot.tensor) for slot in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        """Describes each output. The shapes follow a resized input at allocate_tensors()."""
        with self._lock:
            return [self._describe(0, slot.tensor) for slot in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Describes each tensor that the file has in a subgraph."""
        with self._lock:
            subgraph = self._checked_subgraph(subgraph_index)
            return [self._describe(subgraph, index) for index in range(self._model.tensor_count(subgraph))]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        signatures = sorted(self._model.signatures, key=lambda signature: signature.key)
        return {s.key: {"inputs": sorted(dict(s.inputs)), "outputs": sorted(dict(s.outputs))} for s in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """A function that runs the signature. The key may be left out if the model has only one."""
        keys = list(self.get_signature_list())
        if signature_key is None and len(keys) != 1:
            raise ValueError(f"give a signature_key, as the model has {len(keys)} signatures: {keys}")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Changes an input's shape; allocate_tensors() must follow. With `strict`, only free extents may change."""
        shape = _extents(tensor_size)
        with self._lock:
            self._main.require_no_views()
            self._main.resize(operator.index(input_index), shape, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies an array of exactly the type and shape of an input or a variable. It stays until it is set again."""
        array = _dlpack.to_numpy(value)
        with self._lock:
            self._main.set(operator.index(tensor_index), array)

    def invoke(self) -> None:
        """Runs the model without the GIL, and returns when the outputs are ready."""
        with self._lock:
            self._main.require_no_views()
            self._main.run()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """Returns a new array with the value of an input, an output, a constant, a variable or a kept tensor."""
        with self._lock:
            if subgraph := self._subgraphs.get(subgraph_index):
                return subgraph.get(operator.index(tensor_index))
            value = constant_value(self._model, self._checked_subgraph(subgraph_index), tensor_index)
            if value is None:
                raise ValueError(
                    f"subgraph {subgraph_index} has no signature runner, so only its constants can be read"
                )
            return value

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor, to read or write. No view may be alive at the next invoke()."""

        def view() -> NDArray[Any]:
            with self._lock:
                return self._main.view(operator.index(tensor_index))

        return view

    def reset_all_variables(self) -> None:
        """Resets variable tensors, such as an LSTM's state. As in LiteRT, resource variables keep their values."""
        self._reset(self._main.session.reset_all_variables)

    def reset_state(self) -> None:
        """Restores all state, resource variables too, to that of a new interpreter."""
        self._reset(self._main.session.reset_state)

    # Tools such as Ultralytics call these private methods of LiteRT's.
    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {s.key: {"inputs": dict(s.inputs), "outputs": dict(s.outputs)} for s in self._model.signatures}

    def _get_ops_details(self) -> list[Details]:
        return [_details.describe_op(self._model, index, op) for index, op in enumerate(self._model.ops(0))]

    def _get_op_details(self, op_index: int) -> Details:
        ops = self._model.ops(0)
        if not 0 <= op_index < len(ops):
            raise ValueError(f"there is no op {op_index}: the model has {len(ops)}")
        return _details.describe_op(self._model, op_index, ops[op_index])

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int) -> Details:
        with self._lock:
            subgraph = self._checked_subgraph(subgraph_index)
            find_tensor(self._model, subgraph, tensor_index)
            return self._describe(subgraph, int(tensor_index))

    def _reset(self, reset: Callable[[], None]) -> None:
        with self._lock:
            reset()
            self._main.clear_variable_mirrors()

    def _checked_subgraph(self, index: int) -> int:
        if not 0 <= operator.index(index) < self._model.subgraph_count:
            raise ValueError(f"there is no subgraph {index}: the model has {self._model.subgraph_count}")
        return operator.index(index)

    def _open_subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            self._subgraphs[index] = Subgraph(self._model, index, self._main.session.deferred_subgraph(index))
            if self._keeps_all:
                self._subgraphs[index].keep_all_tensors()
        return self._subgraphs[index]

    def _describe(self, subgraph: int, index: int) -> Details:
        tensor = self._model.tensor(subgraph, index)
        shape = self._subgraphs[subgraph].shape(index) if subgraph in self._subgraphs else tensor.shape
        return _details.describe(tensor, index, shape, self._compresses)

    def _indices_of(self, tensors: Iterable[int | str]) -> list[int]:
        named = {self._model.tensor(0, index).name: index for index in range(self._model.tensor_count(0))}
        indices = []
        for each in [tensors] if isinstance(tensors, str) else tensors:
            if isinstance(each, str) and each not in named:
                raise ValueError(f'there is no tensor named "{each}"')
            indices.append(named[each] if isinstance(each, str) else operator.index(each))
            self._main.tensor(indices[-1])
        return indices

    def _in_order(self, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        if len(given) == 1 and isinstance(given[0], Mapping):
            return self._in_order((), {**given[0], **named})
        if len(given) == 1 and isinstance(given[0], list | tuple):
            given = tuple(given[0])
        slots = self._main.inputs
        rest = slots[len(given) :]
        names = [slot.key if slot.key in named else self._main.tensor(slot.tensor).name for slot in rest]
        if len(given) > len(slots) or sorted(names) != sorted(map(str, named)):
            raise ValueError(
                f"the model takes the inputs {[slot.key for slot in slots]}, "
                f"but got {len(given)} in order and {list(named)} by name"
            )
        return (*given, *(named[name] for name in names))


class SignatureRunner:
    """Runs one signature on arrays that are given by name. It shares the interpreter's state."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("a SignatureRunner needs an interpreter")
        signatures = {signature.key: signature for signature in interpreter._model.signatures}
        if signature_key is None or signature_key not in signatures:
            raise ValueError(f'there is no signature "{signature_key}"; the model has {list(signatures)}')
        signature = signatures[signature_key]
        self._interpreter, self._index = interpreter, signature.subgraph
        self._inputs, self._outputs = dict(sorted(signature.inputs)), dict(sorted(signature.outputs))
        with interpreter._lock:
            self._subgraph = interpreter._open_subgraph(signature.subgraph)

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """Resizes the inputs to fit, runs, and returns new arrays. If an input is a CUDA tensor, so are the outputs."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes the inputs {list(self._inputs)}, but got {list(inputs)}")
        if any(map(_dlpack.is_on_gpu, inputs.values())):
            return self._call_on_gpu({self._inputs[name]: value for name, value in inputs.items()})
        arrays = {self._inputs[name]: _dlpack.to_numpy(value) for name, value in inputs.items()}
        with self._interpreter._lock:
            self._subgraph.require_no_views()
            for index, array in arrays.items():
                self._subgraph.resize(index, array.shape)
            self._subgraph.allocate()
            for index, array in arrays.items():
                self._subgraph.set(index, array)
            self._subgraph.run()
            return {name: self._subgraph.get(index) for name, index in self._outputs.items()}

    def _call_on_gpu(self, tensors: dict[int, Any]) -> dict[str, Any]:
        with self._interpreter._lock:
            subgraph = self._subgraph
            if unnamed := [slot.key for slot in subgraph.inputs if slot.tensor not in tensors]:
                raise ValueError(f"the signature does not name the inputs {unnamed}, so it cannot take CUDA tensors")
            results = subgraph.call([tensors[slot.tensor] for slot in subgraph.inputs], any_shape=True)
            outputs = {slot.tensor: results[slot.key] for slot in subgraph.outputs}
            return {name: outputs[index] for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        """Describes each input, by its name in the signature."""
        return self._describe(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        """Describes each output, by its name in the signature."""
        return self._describe(self._outputs)

    def _describe(self, tensors: dict[str, int]) -> dict[str, Details]:
        with self._interpreter._lock:
            return {name: self._interpreter._describe(self._index, index) for name, index in tensors.items()}
