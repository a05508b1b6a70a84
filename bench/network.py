"""Writes float networks as .tflite files, with the ops that a converter would emit and seeded weights."""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Shape = tuple[int, ...]
RELU = schema.ActivationFunctionType.RELU


@dataclass(frozen=True)
class Value:
    index: int
    shape: Shape


class Network:
    """Weights are scaled so that activations stay near 1. Every window is padded to keep the image's size."""

    def __init__(self, *input_shapes: Shape) -> None:
        self._random = np.random.RandomState(0)
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self._graph], buffers=[schema.BufferT()])
        self._op_codes: dict[str, int] = {}
        self.inputs = [self._tensor(shape) for shape in input_shapes]

    def _tensor(self, shape: Shape, value: np.ndarray | None = None) -> Value:
        index = len(self._graph.tensors)
        tensor = schema.TensorT(shape=list(shape), name=f"t{index}")
        if value is not None:
            tensor.type, tensor.buffer = getattr(schema.TensorType, value.dtype.name.upper()), len(self._model.buffers)
            self._model.buffers.append(schema.BufferT(data=value.reshape(-1).view(np.uint8)))
        self._graph.tensors.append(tensor)
        return Value(index, shape)

    def _ints(self, *values: int) -> Value:
        return self._tensor((len(values),), np.array(values, np.int32))

    def _normal(self, shape: Shape, deviation: float, mean: float = 0) -> Value:
        return self._tensor(shape, self._random.normal(mean, deviation, shape).astype(np.float32))

    def _op(self, name: str, inputs: list[Value], shape: Shape, options: Any) -> Value:
        if name not in self._op_codes:
            self._op_codes[name], code = len(self._op_codes), getattr(schema.BuiltinOperator, name)
            version = 3 if name == "TRANSPOSE_CONV" else 1  # The first with a bias.
            self._model.operatorCodes.append(
                schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=version)
            )
        result = self._tensor(shape)
        op = schema.OperatorT(self._op_codes[name], [x.index for x in inputs], [result.index], builtinOptions=options)
        op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self._graph.operators.append(op)
        return result

    def conv(self, x: Value, channels: int, size: int, stride: int = 1, relu: bool = True) -> Value:
        weights = self._normal((channels, size, size, x.shape[3]), (2 / (size * size * x.shape[3])) ** 0.5)
        shape = (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), channels)
        options = schema.Conv2DOptionsT(strideW=stride, strideH=stride, fusedActivationFunction=RELU if relu else 0)
        return self._op("CONV_2D", [x, weights, self._normal((channels,), 0.1)], shape, options)

    def upconv(self, x: Value, channels: int) -> Value:
        shape = (1, 2 * x.shape[1], 2 * x.shape[2], channels)
        weights = self._normal((channels, 2, 2, x.shape[3]), x.shape[3] ** -0.5)
        inputs = [self._ints(*shape), weights, x, self._normal((channels,), 0.1)]
        return self._op("TRANSPOSE_CONV", inputs, shape, schema.TransposeConvOptionsT(strideW=2, strideH=2))

    def pool(self, x: Value, size: int, stride: int, kind: str = "MAX") -> Value:
        shape = (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), x.shape[3])
        options = schema.Pool2DOptionsT(strideW=stride, strideH=stride, filterWidth=size, filterHeight=size)
        return self._op(f"{kind}_POOL_2D", [x], shape, options)

    def norm_relu(self, x: Value) -> Value:
        """A batch norm with no convolution before it to fold into."""
        scaled = self._op("MUL", [x, self._normal(x.shape[3:], 0.1, 1)], x.shape, schema.MulOptionsT())
        return self._op(
            "ADD", [scaled, self._normal(x.shape[3:], 0.1)], x.shape, schema.AddOptionsT(fusedActivationFunction=RELU)
        )

    def concat(self, *parts: Value) -> Value:
        shape = (*parts[0].shape[:3], sum(x.shape[3] for x in parts))
        return self._op("CONCATENATION", list(parts), shape, schema.ConcatenationOptionsT(axis=3))

    def classify(self, x: Value, classes: int = 1000) -> Value:
        means = self._op("MEAN", [x, self._ints(1, 2)], (1, x.shape[3]), schema.ReducerOptionsT())
        weights = self._normal((classes, x.shape[3]), x.shape[3] ** -0.5)
        return self._op(
            "FULLY_CONNECTED",
            [means, weights, self._normal((classes,), 0.1)],
            (1, classes),
            schema.FullyConnectedOptionsT(),
        )

    def dense(self, x: Value, weights: np.ndarray) -> Value:
        inputs = [x, self._tensor(weights.shape, weights)]
        return self._op("FULLY_CONNECTED", inputs, (*x.shape[:-1], len(weights)), schema.FullyConnectedOptionsT())

    def attend(self, queries: Value, keys: Value, values: Value) -> Value:
        shape = (*queries.shape[:-1], keys.shape[-2])
        scores = self._op("BATCH_MATMUL", [queries, keys], shape, schema.BatchMatMulOptionsT(adjY=True))
        scale = self._tensor((), np.array(queries.shape[-1] ** -0.5, np.float32))
        scaled = self._op("MUL", [scores, scale], shape, schema.MulOptionsT())
        weights = self._op("SOFTMAX", [scaled], shape, schema.SoftmaxOptionsT(beta=1))
        return self._op("BATCH_MATMUL", [weights, values], queries.shape, schema.BatchMatMulOptionsT())

    def finish(self, output: Value) -> bytes:
        self._graph.inputs, self._graph.outputs = [x.index for x in self.inputs], [output.index]
        builder = flatbuffers.Builder(1 << 20)
        builder.Finish(self._model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
