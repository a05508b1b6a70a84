from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

version: str

class SparseDimension:
    is_compressed: bool
    dense_size: int
    segments: list[int]
    indices: list[int]

class Sparsity:
    traversal_order: list[int]
    block_map: list[int]
    dimensions: list[SparseDimension]

class Signature:
    key: str
    subgraph: int
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]

class Tensor:
    name: str
    type: str
    shape: list[int]
    shape_signature: list[int]
    scales: list[float]
    zero_points: list[int]
    quantized_dimension: int
    block_size: int
    sparsity: Sparsity | None
    is_variable: bool
    is_constant: bool

class Op:
    name: str
    inputs: list[int]
    outputs: list[int]

class Model:
    subgraph_count: int
    signatures: list[Signature]
    @staticmethod
    def from_file(path: bytes, /) -> Model: ...
    @staticmethod
    def from_bytes(content: NDArray[Any], /) -> Model: ...
    def tensor_count(self, subgraph: int, /) -> int: ...
    def tensor(self, subgraph: int, index: int, /) -> Tensor: ...
    def ops(self, subgraph: int, /) -> list[Op]: ...
    def constant(self, subgraph: int, index: int, /) -> bytes: ...

class TensorInfo:
    tensor: int
    name: str
    shape: list[int]
    shape_signature: list[int]
    def accepts(self, shape: Sequence[int], /) -> bool: ...

class Session:
    backend: str
    device: str
    precision: str
    is_prepared: bool
    has_fixed_shapes: bool
    def __init__(self, model: Model, options: list[tuple[str, str]], /) -> None: ...
    def deferred_subgraph(self, subgraph: int, /) -> Session: ...
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def resize_input(self, position: int, shape: list[int], /) -> None: ...
    def resize_variable(self, tensor: int, shape: list[int], /) -> None: ...
    def prepare(self) -> None: ...
    def run(self) -> None: ...
    def set_input(self, position: int, array: NDArray[Any], /) -> None: ...
    def write_variable(self, tensor: int, array: NDArray[Any], /) -> None: ...
    def read_tensor(self, tensor: int, /) -> tuple[list[int], bytes]: ...
    def tensor_shape(self, tensor: int, /) -> list[int]: ...
    def keep_tensors(self, tensors: list[int], /) -> None: ...
    def is_kept(self, tensor: int, /) -> bool: ...
    def reset_all_variables(self) -> None: ...
    def reset_state(self) -> None: ...
    def get_output(self, position: int, array: NDArray[Any], /) -> None: ...

class DeviceArray:
    ordinal: int
    def capsule(self) -> object: ...

class Sampler:
    temperature: float
    top_k: int
    top_p: float
    seed: int
    def __init__(self, temperature: float, top_k: int, top_p: float, seed: int, /) -> None: ...

class SpecialToken:
    ids: list[int]
    text: bytes

class Affixes:
    prefix: bytes
    suffix: bytes

class Metadata:
    start_token: SpecialToken
    stop_tokens: list[SpecialToken]
    sampler: Sampler | None
    system: Affixes
    user: Affixes
    model: Affixes
    chat_template: bytes
    has_sentencepiece: bool
    tokenizer: bytes

class LmEngine:
    backend: str
    device: str
    precision: str
    max_tokens: int
    def __init__(self, model: Model, options: list[tuple[str, str]], /) -> None: ...

class Timing:
    prefill_seconds: float
    decode_seconds: float
    first_token_seconds: float

class LmSequence:
    def __init__(self, engine: LmEngine, /) -> None: ...
    def tokens(self) -> list[int]: ...
    def set_tokens(self, tokens: Sequence[int], /) -> None: ...
    def prefill(self) -> int: ...
    def next(self, sampler: Sampler, more_follow: bool, /) -> int: ...
    def time(self, prompt_tokens: int, decode_tokens: int, /) -> Timing: ...
    def logits(self) -> bytes: ...

def read_metadata(model: Model, /) -> Metadata: ...

class DeviceContext:
    backend: str
    def __init__(self, options: list[tuple[str, str]], /) -> None: ...
    def session(self, model: Model, options: list[tuple[str, str]], /) -> Session: ...

class Buffer:
    def __init__(self, context: DeviceContext, size: int, /) -> None: ...
    def write(self, array: NDArray[Any], /) -> None: ...
    def read(self, array: NDArray[Any], /) -> None: ...

def bind_input(session: Session, position: int, buffer: Buffer | None) -> None: ...
def bind_output(session: Session, position: int, buffer: Buffer | None) -> None: ...
def share_buffer(context: DeviceContext, buffer: Buffer, type: str, shape: Sequence[int], /) -> DeviceArray: ...
def own_stream(session: Session, /) -> int: ...
def call_on_device(session: Session, inputs: list[Any], stream: int | None) -> list[DeviceArray]: ...
def set_package_folders(folders: list[bytes], /) -> None: ...
