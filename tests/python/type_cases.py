"""Each op on each kind of tensor that LiteRT runs it on: a NumPy type, with a q in front if it is quantized."""

import functools

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from lowering_cases import window
from model_builder import RELU6, SAME, VALID
from test_integers import Builder

KINDS = ["float32", "bool", "int8", "uint8", "int16", "int32", "int64", "qint8", "quint8", "qint16"]
OPS = {}


class KindBuilder(Builder):
    """Scales are given for 8 bits. 16 bits cover about the same range, with no zero point."""

    def __init__(self, kind, seed=0):
        super().__init__()
        self.random = np.random.RandomState(seed)
        self.quantized, self.dtype = kind.startswith("q"), kind.removeprefix("q")
        # Each scale moves on its own, as ops work with their ratios.
        self.wobble = functools.cache(lambda _scale: self.random.uniform(0.6, 1.4))

    def encode(self, tensor, scale=0.043, zero_point=-7, exact=False):
        if not self.quantized:
            return tensor
        wide = self.dtype == "int16"
        return self.scaled(
            tensor, scale * (1 if exact else self.wobble(scale)) / (256 if wide else 1), 0 if wide else zero_point
        )

    def x(self, *shape, positive=False, small=False, **encoding):
        if self.dtype == "float32":
            return self.given(self.random.uniform(0.1 if positive else -4, 4, shape), "float32")
        if self.dtype == "bool":
            return self.any("bool", *shape)
        middle = 128 if self.quantized and self.dtype == "uint8" else 0
        low = middle + 1 if positive else max(-4, np.iinfo(self.dtype).min) if small else None
        return self.encode(self.any(self.dtype, *shape, low=low, high=middle + 5 if small else None), **encoding)

    def same(self, name, inputs, options=None, /, **fields):
        """An op whose results are encoded as its inputs are."""
        result = self.op(name, inputs, options, dtype=self.dtype, **fields)
        return [self.encode(tensor) for tensor in np.ravel(result)]

    def other(self, name, inputs, options=None, /, scale=0.11, zero_point=9, exact=False, **fields):
        return self.encode(self.op(name, inputs, options, dtype=self.dtype, **fields), scale, zero_point, exact)

    def filter(self, shape, axis, per_channel=True):
        """Weights and a bias."""
        if not self.quantized:
            return [self.weights(*shape, dtype=self.dtype), self.weights(shape[axis], dtype=self.dtype)]
        unsigned, wide = self.dtype == "uint8", self.dtype == "int16"
        scales = self.random.uniform(0.005, 0.02, shape[axis] if per_channel and not unsigned else 1)
        weights = self.constant(self.random.randint(-127, 128, shape) + 128 * unsigned, "uint8" if unsigned else "int8")
        self.scaled(weights, scales, 5 * unsigned)
        self.graph.tensors[weights].quantization.quantizedDimension = axis
        bias = self.constant(self.random.randint(-9000, 9000, shape[axis]), "int64" if wide else "int32")
        return [weights, self.scaled(bias, scales * 0.043 * self.wobble(0.043) / (256 if wide else 1))]


def ops(*names):
    def register(function):
        for name in names:
            OPS[name] = function
        return function

    return register


def build(name, kind, seed=0):
    """A name may have a variant after a slash."""
    b = KindBuilder(kind, seed)
    b.variant = name.partition("/")[2]
    b.graph.outputs = np.ravel(OPS[name](b, name.partition("/")[0])).tolist()
    return b


@ops("ABS", "NEG", "SIGN", "SQUARE", "EXP", "ELU", "SIN", "COS", "FLOOR", "CEIL", "ROUND", "HARD_SWISH")
@ops("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def unary(b, name):
    """The last bits of a scale move only a few of the 65,536 values of an int16."""
    return b.other(name, [b.x(3, 1, 2, 1, 5, 2000 if b.quantized and b.dtype == "int16" else 70)], scale=0.031)


@ops("SQRT", "RSQRT", "LOG")
def positive(b, name):
    return b.other(name, [b.x(2000, positive=True)], scale=0.02)


@ops("GELU", "GELU/tanh")
def gelu(b, name):
    return b.other(name, [b.x(2000)], "Gelu", approximate=bool(b.variant), scale=0.03)


@ops("LEAKY_RELU")
def leaky_relu(b, name):
    return [b.other(name, [b.x(2000)], "LeakyRelu", alpha=alpha, scale=0.03) for alpha in (0.2, -1.5)]


@ops("LOGISTIC", "TANH", "LOGISTIC/power", "TANH/power")
def sigmoid(b, name):
    x = b.x(4000, scale=2**-4, exact=True) if b.variant else b.x(4000, scale=0.09)
    is_unsigned = name == "LOGISTIC" and b.dtype != "int16"
    return b.other(name, [x], scale=1 / 256 if is_unsigned else 1 / 128, zero_point=-128 * is_unsigned, exact=True)


@ops("SOFTMAX")
def softmax(b, name):
    scale = 1 / 128 if b.dtype == "int16" else 1 / 256
    return [
        b.other(name, [b.x(300, n)], "Softmax", beta=0.7, scale=scale, zero_point=-128, exact=True) for n in (1, 7, 90)
    ]


@ops("SOFTMAX/widening")
def widening_softmax(b, name):
    return b.scaled(b.op(name, [b.x(300, 7)], "Softmax", beta=1.0, dtype="int16"), 2**-16, -32768)


@ops("LOG_SOFTMAX")
def log_softmax(b, name):
    return [b.other(name, [b.x(900, n, scale=0.07)], scale=1 / 16, zero_point=127, exact=True) for n in (1, 3, 40)]


@ops("L2_NORMALIZATION")
def l2_normalization(b, name):
    inputs = [b.x(900, 1), b.x(900, 2), b.x(200, 50)]
    return [b.other(name, [x], "L2Norm", scale=1 / 128, zero_point=0, exact=True) for x in inputs]


@ops("ADD", "SUB", "MUL")
def arithmetic(b, name):
    x, y = b.x(2, 1, 40, 1, 13), b.x(1, 3, 1, 9, 1, scale=0.09, zero_point=-30)
    plain = b.other(name, [x, y], name.title())
    return [plain, b.other(name, [y, y], name.title(), fusedActivationFunction=RELU6)]


@ops("ADD/power", "SUB/power")
def arithmetic_on_powers_of_two(b, name):
    x, y = b.x(900, scale=2**-4, exact=True), b.x(900, scale=2**-7, exact=True)
    return [b.other(name, [x, y], name.title(), potScaleInt16=flag, scale=2**-4, exact=True) for flag in (False, True)]


@ops("DIV")
def division(b, name):
    """LiteRT shifts by more than 31 bits where a quotient is far below one step, so there is none such."""
    x, y = b.x(60, 1, zero_point=0), b.x(1, 50, zero_point=0)
    middle, least = 128 * (b.dtype == "uint8"), 16 if b.dtype.endswith("8") else 1
    for values in b.values:
        values[np.abs(values.astype(float) - middle) < least] = middle + least
    return b.other(name, [x, y], "Div", fusedActivationFunction=RELU6), b.other(name, [x, y], "Div")


@ops("MUL/narrowing")
def narrowing_product(b, name):
    x, y = (b.x(2000, scale=2**-7, exact=True) for _ in range(2))
    return b.scaled(b.op(name, [x, y], "Mul", dtype="int8"), 2**-7)


@ops("SQUARED_DIFFERENCE", "PRELU")
def rescaling_binary(b, name):
    is_mixed = name == "PRELU" and b.dtype == "int16"
    y = b.scaled(b.any("int8", 20), 0.02) if is_mixed else b.x(20, scale=0.02, zero_point=11)
    return b.other(name, [b.x(3, 50, 20), y], scale=0.2)


@ops("MAXIMUM", "MINIMUM", "BITWISE_XOR", "LOGICAL_AND", "LOGICAL_OR")
def binary(b, name):
    return b.same(name, [b.x(2, 1, 9), b.x(5, 1)]) + b.same(name, [b.x(), b.x()])


@ops("ATAN2", "ADD_N", "RIGHT_SHIFT")
def binary_of_one_shape(b, name):
    return b.same(name, [b.x(3, 70), b.x(3, 70, small=name == "RIGHT_SHIFT")])


@ops("FLOOR_DIV", "FLOOR_MOD")
def flooring(b, name):
    return b.same(name, [b.x(4, 9), b.given([-7, 5, -2, 1, 100, -100, 2, 9, -4], b.dtype)])


@ops("POW")
def power(b, name):
    return b.same(name, [b.x(5, 1, positive=b.dtype == "float32", small=True), b.given(np.arange(12), b.dtype)])


@ops("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(b, name):
    x = b.x(200, 1)
    return [b.op(name, [x, y], dtype="bool") for y in (x, b.x(90, scale=0.02, zero_point=20))]


@ops("LOGICAL_NOT", "ZEROS_LIKE", "SQUEEZE")
def of_one_input(b, name):
    return b.same(name, [b.x(2, 1, 5)], "Squeeze" if name == "SQUEEZE" else None)


@ops("SELECT", "SELECT_V2")
def select(b, name):
    return b.same(name, [b.any("bool", *([4] if name == "SELECT" else [2, 1, 1])), b.x(4, 3), b.x(4, 3)])


@ops("CAST")
def cast(b, name):
    x = b.x(40, positive=b.dtype == "float32")
    return [b.op(name, [x], dtype=kind) for kind in KINDS if not kind.startswith("q")]


@ops("BITCAST")
def bitcast(b, name):
    width = np.dtype(b.dtype).itemsize
    kinds = [kind for kind in ("uint8", "int16", "int32", "int64") if kind != b.dtype]
    return [b.op(name, [b.x(3, max(np.dtype(kind).itemsize // width, 1))], dtype=kind) for kind in kinds]


@ops("QUANTIZE", "QUANTIZE/int8", "QUANTIZE/int16", "QUANTIZE/uint8", "QUANTIZE/int32")
def quantize(b, name):
    dtype = b.variant or "int8"
    scales = [0.03, 0.011, 0.2] if not b.variant else 0.03 if dtype.endswith("8") else 0.0001
    result = b.scaled(b.op(name, [b.x(3, 700)], dtype=dtype), scales, 3 * dtype.endswith("8"))
    return result


@ops("DEQUANTIZE", "DEQUANTIZE/channels")
def dequantize(b, name):
    x = b.x(3, 70)
    return b.op(name, [b.scaled(x, [0.03, 0.011, 0.2], 0) if b.variant else x])


@ops("SUM", "MEAN")
def sums(b, name):
    scale = 0.5 if name == "SUM" else 0.02
    x = b.x(3, 2, 7, 5, 2, 9, small=not b.quantized)
    return [b.other(name, [x, b.ints(axes)], "Reducer", scale=scale) for axes in ([-4, 3], [0, 0], [])]


@ops("REDUCE_PROD")
def product(b, name):
    return b.other(name, [b.x(2, 300, 2, small=not b.quantized), b.ints([-1, 0])], "Reducer", keepDims=True, scale=0.7)


@ops("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "REDUCE_ANY")
def extreme(b, name):
    return b.same(name, [b.x(3, 2, 4, 2, 1, 3), b.ints([-1, 1])], "Reducer") + b.same(
        name, [b.x(), b.ints([])], "Reducer"
    )


@ops("ARG_MAX", "ARG_MIN")
def place_of_extreme(b, name):
    options = name.title().replace("_", "")
    return b.op(name, [b.x(3, 30, 2), b.ints(-2)], options, outputType=schema.TensorType.INT32, dtype="int32")


@ops("CUMSUM")
def cumulative_sum(b, name):
    return b.same(name, [b.x(2, 1100, 3, small=True), b.ints(-2)], "Cumsum", reverse=True)


@ops("TOPK_V2")
def top_k(b, name):
    results = []
    for shape, count in [((2, 3, 40), 7), ((2, 700), 20), ((50,), 1), ((4,), 4)]:
        values, places = b.op(name, [b.x(*shape), b.ints(count)], count=2, dtype=b.dtype)
        b.graph.tensors[places].type = schema.TensorType.INT32
        results += [b.encode(values), places]
    return results


@ops("CONV_2D", "CONV_2D/groups", "CONV_2D/long")
def convolution(b, name):
    channels, shape = {"": (6, (11, 3, 3, 6)), "groups": (600, (4, 3, 3, 300)), "long": (700, (3, 3, 3, 700))}[
        b.variant
    ]
    inputs = [b.x(2, *((30, 20) if not b.variant else (4, 5)), channels), *b.filter(shape, 0)]
    return b.other(name, inputs, "Conv2D", scale=3 if b.variant else 0.3, **window(SAME, [2, 1], 0))


@ops("DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D/long")
def depthwise(b, name):
    size = 45 if b.variant else 3
    inputs = [b.x(1, 47, 46, 2), *b.filter((1, size, size, 4), 3)]
    return b.other(name, inputs, "DepthwiseConv2D", scale=0.05 * size, depthMultiplier=2, **window(VALID, [1, 1], 0))


@ops("TRANSPOSE_CONV", "TRANSPOSE_CONV/long")
def transposed_convolution(b, name):
    channels, scale = (300, 1) if b.variant else (6, 0.1)
    weights, bias = b.filter((5, 3, 4, channels), 0)
    inputs = [b.ints([1, 30, 20, 5]), weights, b.x(1, 15, 10, channels), bias]
    return b.other(name, inputs, "TransposeConv", scale=scale, **window(SAME, [2, 2], RELU6))


@ops("FULLY_CONNECTED", "FULLY_CONNECTED/channels")
def fully_connected(b, name):
    weights, bias = b.filter((13, 9), 0, per_channel=bool(b.variant))
    x = b.x(500, 9)
    return [b.other(name, inputs, "FullyConnected", scale=0.07) for inputs in ([x, weights, bias], [x, weights, -1])]


@ops("FULLY_CONNECTED/computed")
def fully_connected_to_computed_weights(b, name):
    weights = b.scaled(b.any("int8", 7, 900, low=-127), 0.01)
    return b.other(name, [b.x(30, 900), weights, -1], "FullyConnected", scale=1.5)


@ops("BATCH_MATMUL", "BATCH_MATMUL/sums")
def batch_matmul(b, name):
    pairs = [(b.x(2, 1, 30, 9), b.x(3, 9, 20, zero_point=3), False), (b.x(300, 4), b.x(5, 300), True)]
    if b.variant:
        return [b.op(name, [x, y], "BatchMatMul", adjX=flag, adjY=flag, dtype="int32") for x, y, flag in pairs]
    return [
        b.other(name, [x, y], "BatchMatMul", adjX=flag, adjY=flag, scale=3 if flag else 0.6) for x, y, flag in pairs
    ]


@ops("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(b, name):
    x = b.x(1, 30, 29, 3)
    sizes = [(3, 2), (30, 29)]
    return [b.same(name, [x], "Pool2D", filterHeight=h, filterWidth=w, **window(SAME, [2, 3], 0)) for h, w in sizes]


@ops("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(b, name):
    x, options = b.x(2, 7, 5, 3), name.title().replace("_", "")
    modes = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
    return [b.same(name, [x, b.ints(size)], options, **mode) for mode in modes for size in ([21, 30], [4, 1])]


@ops("CONCATENATION", "PACK")
def join(b, name):
    fields = {"valuesCount": 2} if name == "PACK" else {}
    return b.same(name, [b.x(2, 1, 3, 1, 2), b.x(2, 1, 3, 1, 2)], name.title(), axis=-2, **fields)


@ops("CONCATENATION/scales")
def join_rescaling(b, name):
    return b.same(name, [b.x(300), b.x(300, scale=0.07, zero_point=20)], "Concatenation")


# The ops that move input 0 as constant integers say: its shape, those integers, and the options.
MOVES = {
    "BATCH_TO_SPACE_ND": ([4, 2, 3, 2], [[2, 2], [[1, 0], [0, 1]]]),
    "BROADCAST_TO": ([2, 1, 3], [[2, 1, 2, 2, 4, 3]]),
    "DEPTH_TO_SPACE": ([1, 2, 3, 8], [], "DepthToSpace", {"blockSize": 2}),
    "EXPAND_DIMS": ([], [-1]),
    "GATHER": ([2, 3, 4], [[[2], [0]]], "Gather", {"axis": -1, "batchDims": -1}),
    "GATHER_ND": ([2, 3, 4], [[[1, 2], [0, 0]]]),
    "MIRROR_PAD": ([3, 4], [[[2, 0], [1, 3]]], "MirrorPad", {}),
    "PAD": ([2, 1, 2, 1, 3], [[[1, 0], [0, 0], [0, 2], [0, 0], [1, 1]]]),
    "RESHAPE": ([1, 1], [[]]),
    "REVERSE_SEQUENCE": ([3, 2, 5], [[5, 0, 3]], "ReverseSequence", {"seqDim": 2}),
    "REVERSE_V2": ([2, 3, 4], [[-1]]),
    "SLICE": ([2, 3, 1, 4, 5], [[1, 0, 0, 1, 2], [1, -1, 1, 2, 3]]),
    "SPACE_TO_BATCH_ND": ([1, 3, 4, 2], [[2, 2], [[1, 0], [0, 2]]]),
    "SPACE_TO_DEPTH": ([1, 2, 4, 3], [], "SpaceToDepth", {"blockSize": 2}),
    "STRIDED_SLICE": ([5, 6], [[-1, 1], [0, 9], [-2, 2]], "StridedSlice", {}),
    "TILE": ([2, 1, 3, 1, 2, 2], [[2, 2, 1, 1, 3, 2]]),
    "TRANSPOSE": ([2, 3, 2, 1, 2, 3], [[5, 0, -2, 3, 1, 2]]),
}


@ops(*MOVES)
def move(b, name):
    shape, arguments, options, fields = (*MOVES[name], None, {})[:4]
    return b.same(name, [b.x(*shape), *map(b.ints, arguments)], options, **fields)


@ops("PADV2")
def pad_with_value(b, name):
    known = b.encode(b.constant(np.iinfo(b.dtype).max - 1 if "int" in b.dtype else 1, b.dtype))
    return [b.same(name, [b.x(2, 3), b.ints([[1, 0], [2, 1]]), value]) for value in (known, b.x())]


@ops("SPLIT", "SPLIT_V", "UNPACK")
def split(b, name):
    x = b.x(2, 2, 5)
    if name == "UNPACK":
        return b.same(name, [x], "Unpack", count=2, num=2, axis=-2)
    inputs = [b.ints(-2), x] if name == "SPLIT" else [x, b.ints([-1, 2]), b.ints(-1)]
    return b.same(name, inputs, name.title().replace("_", ""), count=2, numSplits=2)


@ops("SLICE/computed", "STRIDED_SLICE/computed")
def slice_at_run_time(b, name):
    x = b.x(4, 5, 3)
    if name == "SLICE":
        return b.same(name, [x, b.given([2, 1, 0], "int32"), b.ints([2, 3, 3])])
    ends = [b.given([0, -2], "int32"), b.given([0, -1], "int32"), b.ints([1, 1])]
    return b.same(name, [x, *ends], "StridedSlice", beginMask=1, endMask=1, shrinkAxisMask=2)


@ops("FILL")
def fill(b, name):
    return b.same(name, [b.ints([2, 3]), b.x()])


@ops("RANGE")
def counting(b, name):
    ends = (
        (0.3, -9.1, -0.7) if b.dtype == "float32" else (2**40, 2**43, 2**39 + 1) if b.dtype == "int64" else (9, -9, -4)
    )
    values = b.op(name, [b.constant(value, b.dtype) for value in ends], dtype=b.dtype)
    return b.op("ADD", [values, b.x(small=True)], "Add", dtype=b.dtype)


@ops("ONE_HOT")
def one_hot(b, name):
    return b.same(name, [b.any("int64", 2, 5, low=-1, high=5), b.ints(4), b.x(), b.x()], "OneHot", axis=1)


@ops("EMBEDDING_LOOKUP")
def embedding_lookup(b, name):
    return b.same(name, [b.any("int32", 7, low=0, high=4), b.x(4, 2, 3)])


@ops("SCATTER_ND", "SCATTER_ND/sorted")
def scatter(b, name):
    updates, rows = (1000, 9000) if b.variant else (9, 5)
    return b.same(name, [b.any("int32", updates, 1, low=0, high=rows), b.x(updates, 2, small=True), b.ints([rows, 2])])


@ops("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(b, name):
    return b.same(name, [b.x(4, 3, 5), b.x(2, 3, 2), b.given([-1, 0, 9], "int64")])
