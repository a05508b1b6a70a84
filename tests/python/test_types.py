"""Holds each op against LiteRT's reference kernels on each kind of tensor: integers exactly, floats closely."""

import litefuse
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from model_builder import litert_interpreter, run
from test_integers import Builder
from test_lowering import placements
from type_cases import OPS, build

# The kinds, and the ops that LiteRT runs on just those.
MATRIX = [
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "BATCH_TO_SPACE_ND BROADCAST_TO CAST"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "CONCATENATION DYNAMIC_UPDATE_SLICE"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "EMBEDDING_LOOKUP EXPAND_DIMS FILL GATHER"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "GATHER_ND MIRROR_PAD PAD PADV2 REDUCE_MAX"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "REDUCE_MIN RESHAPE REVERSE_V2 SELECT"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "SELECT_V2 SLICE SLICE/computed"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "SPACE_TO_BATCH_ND SQUEEZE STRIDED_SLICE"),
    ("float32 bool int8 uint8 int16 int32 int64 qint8 quint8 qint16", "STRIDED_SLICE/computed TILE TRANSPOSE"),
    ("float32 bool int8 uint8 int16 int32 qint8 quint8 qint16", "RESIZE_NEAREST_NEIGHBOR UNPACK"),
    ("float32 bool int8 uint8 int32 int64 qint8 quint8", "ONE_HOT SCATTER_ND"),
    ("float32 bool int8 uint8 int32 qint8 quint8", "ARG_MAX ARG_MIN"),
    ("float32 bool int16 int32 int64 qint8 quint8 qint16", "EQUAL"),
    ("float32 bool int32 int64 qint8 quint8 qint16", "NOT_EQUAL"),
    ("float32 bool int64 qint8", "SCATTER_ND/sorted"),
    ("float32 int8 uint8 int16 int32 int64 qint8 quint8 qint16", "BITCAST MAXIMUM MINIMUM PACK SPLIT SPLIT_V TOPK_V2"),
    ("float32 int8 uint8 int16 int32 int64 qint8 qint16", "REDUCE_PROD"),
    ("float32 int8 uint8 int16 qint8 quint8 qint16", "RESIZE_BILINEAR"),
    ("float32 int8 uint8 int32 int64 qint8 quint8", "DEPTH_TO_SPACE SPACE_TO_DEPTH"),
    ("float32 int8 int16 int32 int64 qint8 qint16", "NEG"),
    ("float32 int8 int16 int32 int64", "FLOOR_MOD"),
    ("float32 int8 int16 int32", "FLOOR_DIV"),
    ("float32 int8 qint8 quint8 qint16", "AVERAGE_POOL_2D MAX_POOL_2D"),
    ("float32 uint8 int16 int32 int64 quint8 qint16", "REVERSE_SEQUENCE"),
    ("float32 int16 int32 int64 qint8 quint8 qint16", "ADD GREATER GREATER_EQUAL LESS LESS_EQUAL MUL"),
    ("float32 int16 int32 qint8 qint16", "ABS"),
    ("float32 int32 int64 qint8 quint8 qint16", "MEAN SUB SUM"),
    ("float32 int32 int64", "CUMSUM RANGE ZEROS_LIKE"),
    ("float32 int32 qint8 quint8 qint16", "DIV"),
    ("float32 int32 qint8", "SQUARED_DIFFERENCE"),
    ("float32 int32", "ADD_N POW SIGN"),
    ("float32 qint8 quint8 qint16", "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED GELU GELU/tanh LEAKY_RELU LOGISTIC"),
    ("float32 qint8 quint8 qint16", "PRELU QUANTIZE/int16 QUANTIZE/int8 RELU RELU6 SOFTMAX TANH TRANSPOSE_CONV"),
    ("float32 qint8 quint8 qint16", "TRANSPOSE_CONV/long"),
    ("float32 qint8 quint8", "HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX QUANTIZE/uint8 RELU_0_TO_1 RELU_N1_TO_1"),
    ("float32 qint8 qint16", "BATCH_MATMUL EXP LOG RSQRT SQRT"),
    ("float32 qint8", "ELU"),
    ("float32", "ATAN2 CEIL COS FLOOR QUANTIZE ROUND SIN SQUARE"),
    ("bool", "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY"),
    ("int8 uint8 int16 int32", "BITWISE_XOR RIGHT_SHIFT"),
    ("int8 qint8", "BATCH_MATMUL/sums"),
    ("qint8 quint8 qint16", "CONV_2D/groups CONV_2D/long DEPTHWISE_CONV_2D/long DEQUANTIZE FULLY_CONNECTED/channels"),
    ("qint8 quint8", "DEQUANTIZE/channels SOFTMAX/widening"),
    ("qint8 qint16", "FULLY_CONNECTED/computed"),
    ("quint8 qint16", "CONCATENATION/scales"),
    ("qint16", "ADD/power LOGISTIC/power MUL/narrowing QUANTIZE/int32 SUB/power TANH/power"),
]
CASES = [(name, kind) for kinds, names in MATRIX for name in names.split() for kind in kinds.split()]
# Compiling for a device is slow, so each gets a share of the cases.
DEVICES = [placement for placement in placements() if placement[0] != "cpu"]
SHARE = 9
ON_DEVICES = [(*case, *placement) for i, placement in enumerate(DEVICES) for case in CASES[i::SHARE]]


def reference(content, inputs):
    try:
        interpreter = litert.Interpreter(
            model_content=content, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
        )
    except ValueError:  # That set lacks a few ops, which have only one kernel.
        interpreter = litert_interpreter(content)
    return run(interpreter, inputs)


def check(name, kind, seed=0, of_constants=False, **options):
    b = build(name, kind, seed)
    expected = reference(b.finish(), b.values)
    if of_constants:
        b.make_inputs_constant()
    actual = run(litefuse.Interpreter(model_content=b.finish(), **options), b.values)
    for k, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if theirs.dtype.kind == "f":
            size = max(np.abs(theirs).max(), 1)
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5 * size, err_msg=f"output {k}", strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, f"output {k}", strict=True)


def test_every_case_has_its_kinds():
    assert {name for name, _ in CASES} == set(OPS)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_equals_litert(name, kind):
    """Each seed has other scales."""
    for seed in range(3 if kind.startswith("q") else 1):
        check(name, kind, seed, backend="cpu")


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_equals_litert_on_constants(name, kind):
    """Converters leave such ops where a shape is free: a class token is tiled, or positions are looked up."""
    check(name, kind, of_constants=True, backend="cpu")


@pytest.mark.parametrize(("name", "kind", "backend", "device"), ON_DEVICES)
def test_equals_litert_on_devices(name, kind, backend, device):
    """No precision may change an integer."""
    is_real = kind == "float32" or name.startswith(("DEQUANTIZE", "CAST"))
    check(name, kind, backend=backend, device=device, precision="f32" if is_real else "f16")


@pytest.mark.parametrize(
    ("name", "kind", "value", "message"),
    [
        ("POW", "int32", -1, "exponent is negative"),
        ("DIV", "qint8", 0, "divided by zero"),
        ("RSQRT", "qint8", -100, "a value is negative"),
        ("SLICE/computed", "float32", 3, "an index is out of range"),
        ("STRIDED_SLICE/computed", "float32", -6, "an index is out of range"),
    ],
)
def test_a_bad_value_is_reported(name, kind, value, message):
    b = build(name, kind)
    b.values[min(1, len(b.values) - 1)][...] = value
    with pytest.raises(RuntimeError, match=message):
        run(litefuse.Interpreter(model_content=b.finish(), backend="cpu"), b.values)


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize("name", ["FLOOR_DIV", "FLOOR_MOD"])
def test_flooring_floats_is_exact(name, backend, device):
    """Quotients that round up to an integer, or have more bits than a float."""
    b = Builder()
    x = b.given([[0], [1], [-0.5], [21], [-1e-10], [123456], [1e10], [-1e30]], "float32")
    content = b.finish(b.op(name, [x, b.given([0.1, 1e-4, -1e-4, 7, -88, 1e10, np.inf], "float32")]))
    actual = run(litefuse.Interpreter(model_content=content, backend=backend, device=device), b.values)
    np.testing.assert_allclose(actual[0], reference(content, b.values)[0], rtol=1e-7)


def test_a_function_of_int16_needs_zero_points_of_0():
    b = build("GELU", "qint16")
    b.graph.tensors[0].quantization.zeroPoint = [5]
    with pytest.raises(ValueError, match="zero points of int16 must be 0"):
        run(litefuse.Interpreter(model_content=b.finish(), backend="cpu"), b.values)
