"""Holds ops on integers, bools and quantized tensors against LiteRT's reference kernels, exactly."""

import litefuse
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from lowering_cases import window
from model_builder import RELU6, SAME, ModelBuilder, record, run
from test_lowering import placements

CASES = {}


def case(*variants):
    def register(function):
        for variant in variants or [()]:
            arguments = variant if isinstance(variant, tuple) else (variant,)
            CASES["-".join([function.__name__, *map(str, arguments)])] = (function, arguments)
        return function

    return register


class Builder(ModelBuilder):
    """Keeps the value of each input."""

    def __init__(self):
        super().__init__()
        self.values = []

    def given(self, value, dtype):
        self.values.append(np.asarray(value, dtype))
        return self.input(*self.values[-1].shape, dtype=dtype)

    def make_inputs_constant(self):
        for index, value in zip(self.graph.inputs, self.values, strict=True):
            self.graph.tensors[index].buffer = self.graph.tensors[self.constant(value)].buffer
        self.graph.inputs, self.values, self.ranges = [], [], []

    def any(self, dtype, *shape, low=None, high=None):
        if dtype in ("float32", "bool"):  # Few distinct values, so that there are ties.
            return self.given(
                self.random.randint(-3, 4, shape) / 2 if dtype == "float32" else self.random.rand(*shape) > 0.4, dtype
            )
        limits = np.iinfo(dtype)
        return self.given(
            self.random.randint(limits.min if low is None else low, high or limits.max, shape, "int64"), dtype
        )

    def scaled(self, tensor, scale, zero_point=0):
        """`zero_point` counts from the middle of the type's range."""
        shift = 128 if self.graph.tensors[tensor].type == schema.TensorType.UINT8 else 0
        scales = np.ravel(scale).tolist()
        parameters = record("QuantizationParameters", scale=scales, zeroPoint=[zero_point + shift] * len(scales))
        self.graph.tensors[tensor].quantization = parameters
        return tensor

    def activations(self, dtype, *shape, scale=0.043, zero_point=-7):
        return self.scaled(self.any(dtype, *shape), scale, zero_point)


@case("int32", "int64")
def arithmetic(b, dtype):
    x, y = b.any(dtype, 1, 5, 9, low=-30000, high=30000), b.given([[-7, 5, -1, 1, 300, -300, 2, 9, -4]], dtype)
    names = ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "FLOOR_MOD"] + (
        ["DIV", "FLOOR_DIV"] if dtype == "int32" else []
    )
    return [b.op(name, [x, y], dtype=dtype) for name in names] + [b.op("NEG", [x], dtype=dtype)]


@case("int8", "uint8", "int16", "int32")
def bits(b, dtype):
    x = b.any(dtype, 1, 21)
    counts = b.any(dtype, 1, 21, low=0, high=7)
    return [b.op("BITWISE_XOR", [x, b.any(dtype, 1, 21)], dtype=dtype), b.op("RIGHT_SHIFT", [x, counts], dtype=dtype)]


@case()
def on_floats(b):
    x, y = b.any("float32", 1, 6, 7), b.given([[0.75, -2, 3, 1.5, -0.5, 2, 5]], "float32")
    return [
        b.op("FLOOR_DIV", [x, y]),
        b.op("FLOOR_MOD", [x, y]),
        b.op("SIGN", [x]),
        b.op("BITCAST", [x], dtype="int32"),
    ]


@case("float32", "int32", "int64")
def comparisons(b, dtype):
    x, y = b.any(dtype, 1, 5, 1, low=-2, high=3), b.any(dtype, 1, 7, low=-2, high=3)
    names = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
    results = [b.op(name, [x, y], dtype="bool") for name in names]
    return [*results, b.op("SELECT_V2", [results[2], x, y], dtype=dtype)]


@case()
def comparisons_of_widened_integers(b):
    x, zero = b.op("CAST", [b.any("int32", 1, 21, low=-9, high=9)], dtype="int64"), b.constant(0, "int64")
    return b.op("LESS", [x, zero], dtype="bool")


@case()
def logic(b):
    x, y = b.any("bool", 1, 3, 5), b.any("bool", 1, 3, 5)
    joined = [b.op(name, [x, y], dtype="bool") for name in ("LOGICAL_AND", "LOGICAL_OR")]
    reduced = [b.op(name, [x, b.ints([1])], "Reducer", dtype="bool") for name in ("REDUCE_ALL", "REDUCE_ANY")]
    rows = b.op("SELECT", [b.any("bool", 4), b.any("float32", 4, 3), b.any("float32", 4, 3)])
    return [*joined, *reduced, b.op("LOGICAL_NOT", [x], dtype="bool"), rows]


@case("int64", "int16", "uint8", "bool", "float32")
def casts(b, dtype):
    x = b.any(dtype, 1, 19) if dtype != "float32" else b.given(np.linspace(0, 99, 19)[None], dtype)
    narrow = b.op("CAST", [x], dtype="int8")
    others = [b.op("CAST", [x], dtype=to) for to in ("int32", "bool", "float32") if to != dtype]
    return [*others, b.op("CAST", [narrow], dtype="int64")]


@case("int32", "int64")
def reductions(b, dtype):
    x = b.any(dtype, 1, 300, 3, low=-9000, high=9000)
    return [
        b.op(name, [x, b.ints([-2])], "Reducer", dtype=dtype) for name in ("SUM", "REDUCE_MAX", "REDUCE_MIN", "MEAN")
    ]


@case("float32", "int8")
def extremes(b, dtype):
    x = b.any(dtype, 1, 33, 5)
    first = b.op("ARG_MAX", [x, b.ints(1)], "ArgMax", outputType=schema.TensorType.INT64, dtype="int64")
    last = b.op("ARG_MIN", [x, b.ints(-1)], "ArgMin", outputType=schema.TensorType.INT32, dtype="int32")
    values, indices = b.op("TOPK_V2", [x, b.ints(3)], count=2, dtype=dtype)
    b.graph.tensors[indices].type = schema.TensorType.INT32
    return [first, last, values, indices]


@case((0, 0), (1, 1), (-1, 0), (2, 1))
def gather(b, axis, batch_dims):
    indices = b.any("int64", 2, 3, low=0, high=2)
    return b.op("GATHER", [b.any("int16", 2, 4, 5), indices], "Gather", axis=axis, batchDims=batch_dims, dtype="int16")


@case()
def places(b):
    table, pairs = b.any("float32", 4, 3, 5), b.any("int32", 1, 6, 2, low=0, high=3)
    rows = b.any("int32", 7, low=0, high=4)
    return [
        b.op("GATHER_ND", [table, pairs]),
        b.op("SCATTER_ND", [pairs, b.any("float32", 1, 6, 5), b.ints([4, 3, 5])]),
        b.op("EMBEDDING_LOOKUP", [rows, table]),
        b.op("ONE_HOT", [rows, b.ints(3), b.constant(2, "float32"), b.constant(-1, "float32")], "OneHot", axis=0),
        b.op("DYNAMIC_UPDATE_SLICE", [table, b.any("float32", 2, 3, 2), b.given([9, 0, 1], "int32")]),
    ]


@case((False, False), (True, True))
def cumulative_sum(b, exclusive, reverse):
    x = b.any("int32", 1, 37, 2, low=-99, high=99)
    return b.op("CUMSUM", [x, b.ints(1)], "Cumsum", exclusive=exclusive, reverse=reverse, dtype="int32")


def layer(b, name, options, x, shape, dtype, output_scale, **fields):
    axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
    scales = b.random.uniform(0.005, 0.02, shape[axis]) if dtype == "int8" and len(shape) == 4 else 0.011
    weights = b.constant(b.random.randint(-127, 128, shape) + (128 if dtype == "uint8" else 0), dtype)
    b.scaled(weights, scales, 5 if dtype == "uint8" else 0)
    b.graph.tensors[weights].quantization.quantizedDimension = axis
    bias = b.scaled(b.constant(b.random.randint(-9000, 9000, shape[axis]), "int32"), np.float32(0.043) * scales)
    return b.scaled(b.op(name, [x, weights, bias], options, dtype=dtype, **fields), output_scale, -20)


@case("int8", "uint8")
def quantized_layers(b, dtype):
    x = b.activations(dtype, 1, 9, 8, 6)
    return [
        layer(b, "CONV_2D", "Conv2D", x, (11, 3, 3, 6), dtype, 0.3, **window(SAME, [2, 1], 0)),
        layer(
            b,
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2D",
            x,
            (1, 3, 3, 12),
            dtype,
            0.05,
            depthMultiplier=2,
            **window(SAME, [1, 1], RELU6),
        ),
        layer(b, "FULLY_CONNECTED", "FullyConnected", x, (13, 48), dtype, 0.3),
    ]


@case()
def quantized_sums_beyond_float(b):
    x = b.scaled(b.given(b.random.randint(100, 127, (1, 1, 1, 9000)), "int8"), 0.043, -128)
    weights = b.scaled(b.constant(b.random.randint(90, 128, (5, 1, 1, 9000)), "int8"), 0.01)
    sums = b.values[0].reshape(-1).astype(np.int64) + 128
    stored = np.frombuffer(b.model.buffers[-1].data, np.int8).reshape(5, -1)
    bias = b.scaled(b.constant(np.arange(5) - stored @ sums, "int32"), 0.00043)  # It leaves only the lowest bits.
    return b.scaled(b.op("CONV_2D", [x, weights, bias], "Conv2D", dtype="int8", **window(SAME, [1, 1], 0)), 0.00043)


@case("int8", "uint8")
def quantized_elementwise(b, dtype):
    x, y = b.activations(dtype, 1, 40, 13), b.activations(dtype, 1, 13, scale=0.09, zero_point=30)
    binary = [b.op(name, [x, y], name.title(), dtype=dtype) for name in ("ADD", "SUB", "MUL")]
    unary = [b.op(name, [x], dtype=dtype) for name in ("RELU", "RELU6")] + [b.op("QUANTIZE", [x], dtype="int8")]
    shares = [b.op("LOGISTIC", [x], dtype=dtype), b.op("SOFTMAX", [x], "Softmax", beta=1.0, dtype=dtype)]
    floats = b.op("DEQUANTIZE", [x])
    return [
        *[b.scaled(result, 0.11, 9) for result in binary + unary],
        *[b.scaled(result, 1 / 256, -128) for result in shares],
        b.scaled(b.op("TANH", [x], dtype=dtype), 1 / 128),
        floats,
        b.scaled(b.op("QUANTIZE", [floats], dtype=dtype), 0.086, 3),  # Half of these are ties.
    ]


@case("int8", "uint8")
def quantized_images(b, dtype):
    x = b.activations(dtype, 1, 7, 5, 3)
    pool = {"filterHeight": 3, "filterWidth": 2, **window(SAME, [2, 2], 0)}
    alike = [
        b.op("AVERAGE_POOL_2D", [x], "Pool2D", dtype=dtype, **pool),
        b.op("MAX_POOL_2D", [x], "Pool2D", dtype=dtype, **pool),
        b.op("PAD", [x, b.ints([[0, 0], [1, 0], [0, 2], [0, 0]])], dtype=dtype),
        b.op("RESIZE_BILINEAR", [x, b.ints([14, 20])], "ResizeBilinear", halfPixelCenters=True, dtype=dtype),
        b.op("RESIZE_NEAREST_NEIGHBOR", [x, b.ints([9, 4])], "ResizeNearestNeighbor", dtype=dtype),
    ]
    mean = b.scaled(b.op("MEAN", [x, b.ints([1, 2])], "Reducer", keepDims=True, dtype=dtype), 0.01, 4)
    return [*[b.scaled(result, 0.043, -7) for result in alike], mean]


def make_builder(name):
    function, arguments = CASES[name]
    builder = Builder()
    builder.graph.outputs = np.ravel(function(builder, *arguments)).tolist()
    return builder


def build(name):
    builder = make_builder(name)
    return builder.finish(), builder.values


def assert_equal_to_litert(content, inputs, **options):
    actual = run(litefuse.Interpreter(model_content=content, **options), inputs)
    reference = litert.Interpreter(
        model_content=content, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    for k, (ours, theirs) in enumerate(zip(actual, run(reference, inputs), strict=True)):
        np.testing.assert_array_equal(ours, theirs, f"output {k}", strict=True)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("backend", "device"), placements())
def test_op_equals_litert(name, backend, device):
    assert_equal_to_litert(*build(name), backend=backend, device=device, precision="f32")


@pytest.mark.parametrize("name", ["quantized_layers-int8", "extremes-float32"])
def test_half_precision_changes_no_integer(name):
    assert_equal_to_litert(*build(name), precision="f16")


@pytest.mark.parametrize("name", ["quantized_elementwise-int8", "quantized_images-int8", "extremes-int8"])
def test_batch_equals_separate_runs(name):
    content, inputs = build(name)
    items = [inputs, [np.flip(x).copy() for x in inputs]]
    apart = [run(litefuse.Interpreter(model_content=content, backend="cpu"), item) for item in items]
    stacked = [np.concatenate(parts) for parts in zip(*items, strict=True)]
    together = run(litefuse.Interpreter(model_content=content, backend="cpu", batch=2), stacked)
    for ours, parts in zip(together, zip(*apart, strict=True), strict=True):
        np.testing.assert_array_equal(ours, np.concatenate(parts))


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("GATHER", 4, "an index is out of range"),
        ("GATHER", -1, "an index is out of range"),
        ("DIV", 0, "divided by zero"),
    ],
)
def test_a_bad_value_is_reported_and_the_next_run_works(name, bad, message, backend, device):
    b = Builder()
    content = b.finish(b.op(name, [b.given([8, 9, 10, 11], "int32"), b.given([1, 2, 3, 1], "int32")], dtype="int32"))
    interpreter = litefuse.Interpreter(model_content=content, backend=backend, device=device)
    with pytest.raises(RuntimeError, match=rf"{name} \(op 0.*{message}"):
        run(interpreter, [b.values[0], np.array([1, bad, 1, 1], np.int32)])
    assert run(interpreter, b.values)[0].tolist() == ([9, 10, 11, 9] if name == "GATHER" else [8, 4, 3, 11])
