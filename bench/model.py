"""A .tflite file's main subgraph with NumPy constants, through LiteRT's own schema. For trusted files only."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def names_of(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if isinstance(value, int)}


OP_NAMES, TYPE_NAMES = names_of(schema.BuiltinOperator), names_of(schema.TensorType)


def integers(vector: np.ndarray | None) -> list[int]:
    return [] if vector is None else [int(value) for value in vector]


@dataclass
class Tensor:
    shape: tuple[int, ...]
    buffer: int
    value: np.ndarray | None  # A writable view into the file, for constants.


@dataclass
class Op:
    name: str
    inputs: list[int]
    outputs: list[int]
    options: Any  # A table of the schema, such as Conv2DOptionsT, or None.
    custom_options: bytes


class Model:
    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        root = schema.ModelT.InitFromPackedBuf(self.data)
        graph = root.subgraphs[0]
        self.inputs, self.outputs = integers(graph.inputs), integers(graph.outputs)
        self.tensors = []
        for tensor in graph.tensors:
            shape, raw = tuple(integers(tensor.shape)), root.buffers[tensor.buffer].data
            value = raw.view(TYPE_NAMES[tensor.type].lower()).reshape(shape) if raw is not None and raw.size else None
            self.tensors.append(Tensor(shape, tensor.buffer, value))
        names = [
            code.customCode.decode() if code.customCode else OP_NAMES[max(code.deprecatedBuiltinCode, code.builtinCode)]
            for code in root.operatorCodes
        ]
        self.ops = [
            Op(names[op.opcodeIndex], integers(op.inputs), integers(op.outputs), op.builtinOptions,
               bytes(integers(op.customOptions)))
            for op in graph.operators
        ]  # fmt: skip


def export_schema(folder: Path) -> None:
    """Copies the schema's module and flatbuffers, which are plain Python, for a machine without LiteRT."""
    (folder / "ai_edge_litert").mkdir(parents=True, exist_ok=True)
    shutil.copy(schema.__file__, folder / "ai_edge_litert")
    shutil.copytree(Path(flatbuffers.__file__).parent, folder / "flatbuffers", dirs_exist_ok=True)
