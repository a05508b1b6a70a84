"""Small models of the rarer builtins: StableHLO's, scatters, random, recurrent and audio ops, and narrow types."""

import ml_dtypes  # noqa: F401  # It gives NumPy the name "bfloat16".
import numpy as np
import structure_models
import test_integers
from flatbuffers import flexbuffers
from model_builder import RELU, SAME, VALID

CASES = {}
TANH, SIGN_BIT = 4, 5


class Builder(test_integers.Builder, structure_models.Builder):
    def real(self, *shape, dtype="float32"):
        return self.given(self.random.uniform(-2, 2, shape), dtype)

    def body(self, name, dtype):
        """The subgraph that a window or a scatter combines with. Without an op, it gives the update."""
        scalar = self.constant(0, dtype)
        return self.function([scalar, scalar], lambda x, y: self.op(name, [x, y], dtype=dtype) if name else y)


def case(*variants):
    def register(function):
        for variant in variants or [()]:
            arguments = variant if isinstance(variant, tuple) else (variant,)
            CASES["-".join([function.__name__, *map(str, arguments)])] = (function, arguments)
        return function

    return register


def build(name):
    function, arguments = CASES[name]
    b = Builder()
    b.graph.outputs = np.ravel(function(b, *arguments)).tolist()
    return b


@case(*[(name, kind) for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM") for kind in ("float32", "int8", "bool")])
@case(*[("AND", kind) for kind in ("bool", "int8", "int32", "int64")], ("ADD", "float16"))
def stablehlo(b, name, dtype):
    make = (lambda: b.real(3, 5, dtype=dtype)) if dtype == "float16" else (lambda: b.any(dtype, 3, 5))
    return b.op("STABLEHLO_" + name, [make(), make()], dtype=dtype)


@case("int8", "int16", "int32")
def shift_left(b, dtype):
    counts = b.any(dtype, 40, low=0, high=8 * np.dtype(dtype).itemsize)
    return b.op("STABLEHLO_SHIFT_LEFT", [b.any(dtype, 40), counts], dtype=dtype)


@case(("float32", "crop"), ("int8", "crop"), ("int64", "computed"), ("float32", "computed"))
def stablehlo_pad(b, dtype, how):
    value = b.given(3, dtype) if how == "computed" else b.constant(3, dtype)
    low, high = ([1, -3, 0], [-1, 2, 0]) if how == "crop" else ([0, 2, 1], [1, 0, 0])
    fields = {"edgePaddingLow": low, "edgePaddingHigh": high, "interiorPadding": [0, 2, 1]}
    return b.op("STABLEHLO_PAD", [b.any(dtype, 2, 4, 3), value], "StablehloPad", dtype=dtype, **fields)


@case("float32", "int16")
def dilate(b, dtype):
    return b.op("DILATE", [b.any(dtype, 2, 3, 4), b.ints([2, 1, 3]), b.constant(7, dtype)], dtype=dtype)


# The input's shape, the window, strides, base dilations, window dilations and padding.
WINDOWS = {
    "3d": ([1, 3, 4, 6, 5], [1, 1, 2, 3, 2], [1, 1, 2, 2, 1], [1] * 5, [1] * 5, [0, 0, 0, 0, 0, 1, 1, 1, 0, 0]),
    "dilated": ([2, 9, 8, 4], [1, 3, 2, 1], [1, 2, 1, 1], [1] * 4, [1, 2, 3, 1], [0, 0, 2, 2, 0, 1, 0, 0]),
    "spread": ([4, 5], [2, 3], [1, 2], [2, 3], [1, 1], [-1, 3, 2, -2]),
    "cumulative": ([3, 40], [1, 40], [1, 1], [1, 1], [1, 1], [0, 0, 39, 0]),
}


@case(("MAXIMUM", "float32", -np.inf, "3d"), ("MAXIMUM", "float32", 0.5, "dilated"), ("ADD", "float32", 0, "dilated"))
@case(("ADD", "float32", 1.5, "spread"), ("MUL", "float32", 1, "3d"), ("ADD", "int32", 0, "cumulative"))
@case(("MINIMUM", "int8", 100, "dilated"), ("LOGICAL_OR", "bool", 0, "spread"), ("ADD", "float32", "computed", "3d"))
def stablehlo_reduce_window(b, name, dtype, initial, window):
    shape, *lists = WINDOWS[window]
    keys = "windowDimensions", "windowStrides", "baseDilations", "windowDilations", "padding"
    inputs = [b.any(dtype, *shape), b.given(2, dtype) if initial == "computed" else b.constant(initial, dtype)]
    fields = dict(zip(keys, lists, strict=True), bodySubgraphIndex=b.body(name, dtype))
    return b.op("STABLEHLO_REDUCE_WINDOW", inputs, "StablehloReduceWindow", dtype=dtype, **fields)


@case((1, "float32"), (4, "int64"), (5, "int8"))
def reduce_window(b, function, dtype):
    window = [b.constant(values, "int64") for values in ([2, 3], [1, 2], [2, 1])]
    inputs = [b.any(dtype, 6, 7), b.constant(1, dtype), *window]
    return b.op("REDUCE_WINDOW", inputs, "ReduceWindow", dtype=dtype, reduceFunction=function)


# The operand, the indices, index_vector_dim, the indexed, collapsed and offset axes, a slice, and all slices.
SLICES = {
    "rows": ([6, 4], [5, 1], 1, [0], [0], [1], [1, 4], [5, 4]),
    "columns": ([3, 7, 2], [4, 1], 1, [1], [1], [0, 2], [3, 1, 2], [3, 4, 2]),
    "patches": ([5, 6, 3], [2, 2, 3], 1, [1, 0], [], [1, 2, 4], [2, 3, 2], [2, 2, 3, 3, 2]),
    "points": ([4, 5], [7, 2], 1, [0, 1], [0, 1], [], [1, 1], [7]),
    "many": ([5000, 2], [4000, 1], 1, [0], [0], [1], [1, 2], [4000, 2]),
}


@case(("rows", "float32"), ("columns", "int8"), ("patches", "float32"), ("points", "int64"))
def stablehlo_gather(b, kind, dtype):
    operand, indices, vector, indexed, collapsed, offsets, size, slices = SLICES[kind]
    inputs = [b.any(dtype, *operand), b.any("int64" if kind == "rows" else "int32", *indices, low=-2, high=9)]
    fields = {"offsetDims": offsets, "collapsedSliceDims": collapsed, "startIndexMap": indexed, "sliceSizes": size}
    return b.op(
        "STABLEHLO_GATHER", inputs, "StablehloGather", dtype=dtype, shape=slices, indexVectorDim=vector, **fields
    )


@case(*[(kind, "", "float32") for kind in SLICES], ("patches", "ADD", "float32"), ("many", "MAXIMUM", "int32"))
@case(("columns", "MULTIPLY", "int16"), ("points", "MINIMUM", "float32"), ("rows", "ADD", "bool"))
def stablehlo_scatter(b, kind, name, dtype):
    operand, indices, vector, indexed, collapsed, offsets, _, slices = SLICES[kind]
    positions = b.any("int32", *indices, low=-2, high=max(operand) + 1)
    inputs = [b.any(dtype, *operand), positions, b.any(dtype, *slices)]
    fields = {"updateWindowDims": offsets, "insertedWindowDims": collapsed, "scatterDimsToOperandDims": indexed}
    fields |= {"indexVectorDim": vector, "updateComputationSubgraphIndex": b.body(name and "STABLEHLO_" + name, dtype)}
    return b.op("STABLEHLO_SCATTER", inputs, "StablehloScatter", dtype=dtype, **fields)


@case((0, 2, "uint32"), (1, 3, "int64"), (2, 2, "int32"), (2, 2, "uint64"))
def bit_generator(b, algorithm, length, dtype):
    state = b.given([0x89ABCDEF01234567, 0xFFFFFFFE, 2**63 + 5][:length], "uint64")
    b.op("STABLEHLO_RNG_BIT_GENERATOR", [state], "StablehloRngBitGenerator", algorithm=algorithm)
    b.graph.operators[-1].outputs = [b.tensor([length], "uint64"), b.tensor([3, 5], dtype)]
    return b.graph.operators[-1].outputs


@case("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def random(b, name):
    noise = b.op(name, [b.ints([3, 7])], "Random", seed=-1234567890123, seed2=99)
    return b.op("ADD", [noise, b.real(3, 7)])


@case("int32", "int64")
def multinomial(b, dtype):
    logits = b.real(3, 70)
    b.values[0][:, ::3] = -np.inf
    return b.op("MULTINOMIAL", [logits, b.ints(5)], "Random", dtype=dtype, seed=7, seed2=8)


@case(*[(name, kind, 9) for name in ("SUM", "PROD", "MAX", "MIN") for kind in ("float32", "int32")])
@case(("SUM", "float32", 3000), ("MIN", "float32", 3000))
def unsorted_segment(b, name, dtype, count):
    inputs = [b.any(dtype, 2, count, 2), b.any("int32", 2, count, low=-1, high=count), b.ints(count + 2)]
    return b.op("UNSORTED_SEGMENT_" + name, inputs, dtype=dtype)


@case(("float32", "given"), ("int32", "given"), ("float32", "constant"))
def segment_sum(b, dtype, how):
    ids = [0, 0, 1, 2, 2, 2]
    data = b.any(dtype, 6, 3)
    return b.op("SEGMENT_SUM", [data, b.given(ids, "int32") if how == "given" else b.ints(ids)], dtype=dtype)


@case(("float32", 2, True), ("int8", 1, False), ("int64", 0, False))
def sparse_to_dense(b, dtype, rank, has_values):
    indices, shape = [(3, [5]), ([4, 0, 2], [6]), ([[0, 1], [2, 3], [0, 1]], [3, 4])][rank]
    values = b.given([4, 5, 6] if has_values else 9, dtype)
    inputs = [b.given(indices, "int32"), b.ints(shape), values, b.constant(-1, dtype)]
    return b.op("SPARSE_TO_DENSE", inputs, "SparseToDense", dtype=dtype)


@case(0, 1, 2)
def embedding_lookup_sparse(b, combiner):
    indices = b.given([[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 0, 0], [2, 0, 3]], "int32")
    weights = b.given([1, 2, 0.5, 4, 3], "float32")
    inputs = [b.given([1, 3, 0, 3, 2], "int32"), indices, b.ints([3, 2, 4]), weights, b.weights(4, 3, 2)]
    return b.op("EMBEDDING_LOOKUP_SPARSE", inputs, "EmbeddingLookupSparse", combiner=combiner)


@case("float32", "int8", "int64")
def matrix_diag(b, dtype):
    wide = b.op("MATRIX_SET_DIAG", [b.any(dtype, 2, 3, 5), b.any(dtype, 2, 3)], dtype=dtype)
    tall = b.op("MATRIX_SET_DIAG", [b.any(dtype, 4, 2), b.any(dtype, 2)], dtype=dtype)
    return wide, tall, b.op("MATRIX_DIAG", [b.any(dtype, 2, 3)], dtype=dtype)


@case("float32", "int32", "int64")
def bucketize(b, dtype):
    values = b.any(dtype, 5, 8, low=-4, high=5)
    return b.op("BUCKETIZE", [values], "Bucketize", dtype="int32", boundaries=[-2.5, -1, 0, 0, 0.5, 3])


@case()
def hashtable_lookup(b):
    inputs = [b.given([7, -3, 8, 100, -9], "int32"), b.ints([-3, 0, 7, 100]), b.weights(4, 3)]
    values = b.op("HASHTABLE_LOOKUP", inputs)
    b.graph.operators[-1].outputs.append(b.tensor(dtype="uint8"))
    return values, b.graph.operators[-1].outputs[1]


@case(("float32", "int32"), ("int8", "int64"))
def unique(b, dtype, index_type):
    code = {"int32": 2, "int64": 4}[index_type]
    values = b.op("UNIQUE", [b.any(dtype, 30, low=-4, high=5)], "Unique", dtype=dtype, idxOutType=code)
    b.graph.operators[-1].outputs.append(b.tensor(dtype=index_type))
    return values, b.graph.operators[-1].outputs[1]


@case(*[(2, width) for width in (1, 4, 12, 13, 28, 29, 60, 61, 124, 200)], (1, 8))
def lsh_projection(b, kind, width):
    """The widths reach each of the hash's ranges of lengths."""
    inputs = [b.weights(4, 8), b.any("uint8", 3, width), *([b.weights(3)] if kind == 1 else [])]
    return b.op("LSH_PROJECTION", inputs, "LSHProjection", dtype="int32", type=kind)


@case((-1.3, 0.9, 8), (0.0, 6.0, 4), (-0.7, 0.0, 16))
def fake_quant(b, low, high, bits):
    return b.op("FAKE_QUANT", [b.real(50)], "FakeQuant", min=low, max=high, numBits=bits)


@case((SAME, 1), (VALID, 1), (VALID, 2))
def conv_3d_transpose(b, padding, dilation):
    size = [5, 4, 6] if padding == SAME else [6, 4 + 2 * dilation, 7]
    inputs = [b.ints([2, *size, 3]), b.weights(2, 3, 3, 3, 4), b.real(2, 3, 4, 3, 4), b.weights(3)]
    strides = {"strideD": 2, "strideH": 1, "strideW": 2, "dilationHFactor": dilation}
    return b.op("CONV_3D_TRANSPOSE", inputs, "Conv3D", padding=padding, fusedActivationFunction=RELU, **strides)


@case((100, False), (640, True))
def audio(b, size, squared):
    options = {"window_size": size, "stride": size // 3, "magnitude_squared": squared}
    spectrogram = b.op("AudioSpectrogram", [b.real(3 * size, 2)], custom=flexbuffers.Dumps(options))
    options = {"lower_frequency_limit": 20, "upper_frequency_limit": 4000}
    options |= {"filterbank_channel_count": 12, "dct_coefficient_count": 7}
    return spectrogram, b.op("Mfcc", [spectrogram, b.ints([16000])], custom=flexbuffers.Dumps(options))


def rnn_inputs(b, width, units):
    return [b.weights(units, width), b.weights(units, units), b.weights(units), b.variable(2, units)]


@case(0, RELU, TANH, SIGN_BIT)
def rnn(b, activation):
    return b.op("RNN", [b.real(2, 5), *rnn_inputs(b, 5, 3)], "RNN", fusedActivationFunction=activation)


@case(False, True)
def sequence_rnn(b, time_major):
    inputs = [b.real(*((4, 2) if time_major else (2, 4)), 5), *rnn_inputs(b, 5, 3)]
    return b.op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, "SequenceRNN", timeMajor=time_major, fusedActivationFunction=TANH
    )


# Time-major, merged outputs, and the auxiliary input. With merged outputs and a batch as the major axis, LiteRT's
# LSTM reads beyond its state.
BIDIRECTIONAL = [(False, False, ""), (True, True, ""), (False, False, "weighted")]
BIDIRECTIONAL += [(False, False, "backward"), (True, True, "backward")]


@case(*BIDIRECTIONAL)
def bidirectional_rnn(b, time_major, merged, auxiliary):
    shape = (*((3, 2) if time_major else (2, 3)), 5)
    inputs = [b.real(*shape), *rnn_inputs(b, 5, 3), *rnn_inputs(b, 5, 4), b.real(*shape) if auxiliary else -1]
    inputs += [b.weights(3, 5), b.weights(4, 5)] if auxiliary == "weighted" else [-1, -1]
    fields = {"timeMajor": time_major, "mergeOutputs": merged, "fusedActivationFunction": TANH}
    return b.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, "BidirectionalSequenceRNN", count=2 - merged, **fields)


@case(*BIDIRECTIONAL)
def bidirectional_lstm(b, time_major, merged, auxiliary):
    """Both directions have a projection, and the backward one has peepholes."""
    shape = (*((3, 2) if time_major else (2, 3)), 5)

    def weights(count, *extents):
        return [b.weights(*extents) for _ in range(count)]

    inputs = [b.real(*shape), *weights(4, 4, 5), *weights(4, 4, 3), -1, -1, -1, *weights(4, 4), b.weights(3, 4), -1]
    inputs += [*weights(4, 4, 5), *weights(4, 4, 3), *weights(7, 4), b.weights(3, 4), b.weights(3)]
    inputs += [b.variable(2, width) for width in (3, 4, 3, 4)]
    inputs += [b.real(*shape) if auxiliary else -1, *(weights(8, 4, 5) if auxiliary == "weighted" else [-1] * 8)]
    fields = {"timeMajor": time_major, "mergeOutputs": merged, "fusedActivationFunction": TANH, "cellClip": 0.8}
    return b.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, "BidirectionalSequenceLSTM", count=2 - merged, **fields)


@case((1, 1), (2, 3))
def svdf(b, rank, memory):
    inputs = [b.real(2, 5), b.weights(6, 5), b.weights(6, memory), b.weights(6 // rank), b.variable(2, 6 * memory)]
    return b.op("SVDF", inputs, "SVDF", rank=rank, fusedActivationFunction=RELU)


@case()
def quantized_svdf(b):
    state = b.scaled(b.variable(2, 6 * 3, dtype="int16"), 0.0005)
    bias = b.scaled(b.constant([900, -4000, 0], "int32"), 1e-5)
    inputs = [b.activations("int8", 2, 5), b.quantized(6, 5), b.quantized(6, 3, dtype="int16"), bias, state]
    return b.scaled(b.op("SVDF", inputs, "SVDF", dtype="int8", rank=2, fusedActivationFunction=RELU), 0.2, 3)


@case("float16", "bfloat16")
def narrow_floats(b, dtype):
    """Ties, subnormal numbers and overflows, and then arithmetic that rounds after each op."""
    edges = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, -3e-8, 2e-7, 6.1e-5, 65519.9, -65520, 3.4e38, np.inf]
    rounded = b.op("CAST", [b.given(edges, "float32")], dtype=dtype)
    x = b.op("CAST", [b.real(4, 6)], dtype=dtype)
    y = b.op("CONCATENATION", [x, b.real(1, 6, dtype=dtype)], "Concatenation", dtype=dtype)
    if dtype == "float16":  # LiteRT has next to no arithmetic in bfloat16.
        y = b.op("ADD", [b.op("MUL", [y, y], dtype=dtype), b.weights(6, dtype=dtype)], dtype=dtype)
    return b.op("CAST", [rounded]), b.op("CAST", [y]), y


@case("uint16", "uint32")
def unsigned(b, dtype):
    x, y = b.any(dtype, 12), b.any(dtype, 12)
    shifted = b.op("RIGHT_SHIFT", [b.op("BITWISE_XOR", [x, y], dtype=dtype), b.constant(3, dtype)], dtype=dtype)
    largest = b.op("STABLEHLO_MAXIMUM", [b.op("STABLEHLO_ADD", [x, y], dtype=dtype), y], dtype=dtype)
    return shifted, largest, b.op("CAST", [x]), b.op("BITCAST", [x], dtype=dtype[1:])
