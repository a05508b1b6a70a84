"""Writes small .tflite files, and runs them in LiteRT or litefuse."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3


def record(kind, **fields):
    """A table of the schema, as in record("Conv2DOptions", strideW=2)."""
    table = getattr(schema, kind + "T")()
    for name, value in fields.items():
        assert hasattr(table, name), f"{kind} has no field {name}"
        setattr(table, name, value)
    return table


class ModelBuilder:
    """Tensors are named by their indices. A result declares no shape unless told to: both runtimes infer it."""

    def __init__(self):
        self.random = np.random.RandomState(0)
        self.graph = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model = record("Model", version=3, subgraphs=[self.graph], buffers=[record("Buffer")], operatorCodes=[])
        self.ranges = []

    def tensor(self, shape=(), dtype="float32", **fields):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        index = len(self.graph.tensors)
        self.graph.tensors.append(record("Tensor", shape=list(shape), type=kind, name=f"t{index}", **fields))
        return index

    def input(self, *shape, low=-2.0, high=2.0, dtype="float32"):
        self.graph.inputs.append(self.tensor(shape, dtype))
        self.ranges.append((low, high))
        return self.graph.inputs[-1]

    def constant(self, value, dtype=None, shape=None, **fields):
        value = np.asarray(value, dtype)
        self.model.buffers.append(record("Buffer", data=np.frombuffer(value.tobytes(), np.uint8)))
        shape = value.shape if shape is None else shape
        return self.tensor(shape, value.dtype, buffer=len(self.model.buffers) - 1, **fields)

    def ints(self, value):
        return self.constant(value, "int32")

    def weights(self, *shape, dtype="float32"):
        return self.constant(self.random.uniform(-1, 1, shape), dtype)

    def quantized(self, *shape, axis=None, dtype="int8", zero_point=0):
        count = 1 if axis is None else shape[axis]
        parameters = record(
            "QuantizationParameters",
            scale=self.random.uniform(0.005, 0.02, count).tolist(),
            zeroPoint=[zero_point] * count,
            quantizedDimension=axis or 0,
        )
        values = self.random.randint(max(np.iinfo(dtype).min, -127), 128, shape)
        return self.constant(values, dtype, quantization=parameters)

    def variable(self, *shape, dtype="float32"):
        return self.tensor(shape, dtype, isVariable=True)

    def op(self, name, inputs, options=None, /, *, count=None, dtype="float32", shape=(), custom=None, **fields):
        """Returns the result, or a list of `count` results. `fields` fill the table that `options` names."""
        code = schema.BuiltinOperator.CUSTOM if custom is not None else getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(
            record(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=name if custom is not None else None,
                version=2 if name == "BROADCAST_TO" else 1,
            )
        )
        outputs = [self.tensor(shape, dtype) for _ in range(count or 1)]
        op = record("Operator", opcodeIndex=len(self.model.operatorCodes) - 1, inputs=inputs, outputs=outputs)
        if options and hasattr(schema.BuiltinOptions2, options + "Options"):
            op.builtinOptions2Type = getattr(schema.BuiltinOptions2, options + "Options")
            op.builtinOptions2 = record(options + "Options", **fields)
        elif options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            op.builtinOptions = record(options + "Options", **fields)
        if custom is not None:
            op.customOptions = np.frombuffer(custom, np.uint8)
        self.graph.operators.append(op)
        return outputs if count else outputs[0]

    def finish(self, outputs=None):
        if outputs is not None:
            self.graph.outputs = np.ravel(outputs).tolist()
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def sample(self):
        """New random values for the inputs."""
        shapes = [self.graph.tensors[index].shape for index in self.graph.inputs]
        return [
            np.asarray(self.random.uniform(low, high, shape), np.float32)
            for shape, (low, high) in zip(shapes, self.ranges, strict=True)
        ]


def run(interpreter, inputs):
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def as_batch(items):
    """Joins the tensors of several runs: in place of a leading 1, or else along a new axis."""
    return [(np.concatenate if parts[0].shape[:1] == (1,) else np.stack)(parts) for parts in zip(*items, strict=True)]


def litert_interpreter(content):
    """With LiteRT's plain kernels, except for the MediaPipe ops that only XNNPACK has."""
    kernels = (
        "AUTO"
        if b"Convolution2DTransposeBias" in content or b"MaxUnpooling2D" in content
        else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    )
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=litert.OpResolverType[kernels])


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.isfinite(theirs).all()
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
