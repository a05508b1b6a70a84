"""Describes tensors with LiteRT's keys and types."""

import contextlib
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native

# Where LiteRT's choice is not NumPy's type of the same name.
_STAND_INS = {"string": "S", "resource": "O", "variant": "O", "int4": "int8", "int2": "int8", "uint4": "uint8"}


def dtype_of(tensor: _native.Tensor) -> np.dtype[Any]:
    name = tensor.type.split()[0]
    if name == "bfloat16":
        with contextlib.suppress(ImportError):
            importlib.import_module("ml_dtypes")  # It gives NumPy that type.
    try:
        return np.dtype(_STAND_INS.get(name, name))
    except TypeError:
        return np.dtype("V2" if name == "bfloat16" else np.void)


def bytes_of(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """A view of a dense array, which the native module takes whatever the array's type."""
    return array.reshape(-1).view(np.uint8)


def describe_op(model: _native.Model, index: int, op: _native.Op) -> dict[str, Any]:
    def types(tensors: list[int]) -> list[type]:
        return [dtype_of(model.tensor(0, tensor)).type for tensor in tensors if tensor >= 0]

    return {
        "index": index,
        "op_name": op.name,
        "inputs": _ints(op.inputs),
        "outputs": _ints(op.outputs),
        "operand_types": types(op.inputs),
        "result_types": types(op.outputs),
    }


def _ints(values: Sequence[int]) -> np.ndarray[Any, Any]:
    return np.array(values, np.int64).astype(np.int32)


def _sparsity(sparsity: _native.Sparsity | None) -> dict[str, Any]:
    if sparsity is None:
        return {}
    dimensions = [
        {"format": 1, "array_segments": _ints(axis.segments), "array_indices": _ints(axis.indices)}
        if axis.is_compressed
        else {"format": 0, "dense_size": axis.dense_size}
        for axis in sparsity.dimensions
    ]
    blocks = {"block_map": _ints(sparsity.block_map)} if sparsity.block_map else {}
    return {"traversal_order": _ints(sparsity.traversal_order), **blocks, "dim_metadata": dimensions}


def describe(tensor: _native.Tensor, index: int, shape: Sequence[int], compress_zero_points: bool) -> dict[str, Any]:
    scales, zero_points = tensor.scales, tensor.zero_points
    if compress_zero_points and len(set(zero_points)) == 1:
        zero_points = zero_points[:1]
    return {
        "name": tensor.name,
        "index": index,
        "shape": _ints(shape),
        # A tensor that declares no free extent has its present shape for a signature.
        "shape_signature": _ints(tensor.shape_signature if -1 in tensor.shape_signature else shape),
        "dtype": dtype_of(tensor).type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": _ints(zero_points),
            "quantized_dimension": tensor.quantized_dimension,
            "block_size": tensor.block_size,
        },
        "sparsity_parameters": _sparsity(tensor.sparsity),
    }
