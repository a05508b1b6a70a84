from typing import Any

from numpy.typing import NDArray

version: str

class Tensor:
    name: str
    type: str
    shape: list[int]
    shape_signature: list[int]
    scales: list[float]
    zero_points: list[int]
    quantized_dimension: int
    constant: bytes | None

class Model:
    tensor_count: int
    @staticmethod
    def from_file(path: bytes, /) -> Model: ...
    @staticmethod
    def from_bytes(content: NDArray[Any], /) -> Model: ...
    def tensor(self, index: int, /) -> Tensor: ...

class Port:
    tensor: int
    key: str
    shape: list[int]

class Engine:
    backend: str
    device: str
    precision: str
    is_prepared: bool
    def __init__(
        self,
        model: Model,
        backend: str,
        device: str,
        precision: str,
        batch: int,
        storage: str,
        tune: str,
        seconds: float,
        /,
    ) -> None: ...
    def inputs(self) -> list[Port]: ...
    def outputs(self) -> list[Port]: ...
    def resize_input(self, position: int, shape: list[int], /) -> None: ...
    def prepare(self) -> None: ...
    def run(self) -> None: ...
    def write_input(self, position: int, array: NDArray[Any], /) -> None: ...
    def read_input(self, position: int, array: NDArray[Any], /) -> None: ...
    def read_output(self, position: int, array: NDArray[Any], /) -> None: ...

class DeviceArray:
    ordinal: int
    def capsule(self) -> object: ...

def own_stream(engine: Engine, /) -> int: ...
def call_on_device(engine: Engine, inputs: list[Any], stream: int | None) -> list[DeviceArray]: ...
def set_package_folders(folders: list[bytes], /) -> None: ...
def run_command_line(arguments: list[bytes], /) -> int: ...
