"""Weights of 8, 4 and 2 bits, per tensor, channel or block, under float and under quantized activations."""

import re
import subprocess
import sys

import litefuse
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from lowering_cases import window
from model_builder import SAME, ModelBuilder, litert_interpreter, record, run
from test_integers import Builder, assert_equal_to_litert
from test_lowering import placements

BLOCK = 32
LARGE = (1024, 512)
ENCODINGS = [(8, "tensor"), (8, "rows"), (8, "columns"), (4, "rows"), (4, "blocks"), (2, "rows")]


def packed(b, values, bits):
    codes = np.append(values.ravel(), [0] * (-values.size % (8 // bits))).astype(int).reshape(-1, 8 // bits) % 2**bits
    tensor = b.constant((codes << np.arange(0, 8, bits)).sum(axis=1), "uint8", shape=values.shape)
    b.graph.tensors[tensor].type = getattr(schema.TensorType, f"INT{bits}")
    return tensor


def quantized_matrix(b, shape, bits, grain):
    """The tensor, and the floats that it stands for."""
    values = b.random.randint(max(-(2 ** (bits - 1)), -127), 2 ** (bits - 1), shape)
    along = {"tensor": (1, 1), "rows": (shape[0], 1), "columns": (1, shape[1]), "blocks": (shape[0], shape[1] // BLOCK)}
    scales = (b.random.uniform(0.5, 1, along[grain]) / 2**bits).astype(np.float16).astype(np.float32)
    zero_point = 3 if grain == "tensor" else 0
    tensor = packed(b, values, bits)
    if grain == "blocks":
        details = record("BlockwiseQuantization", scales=b.constant(scales, "float16"), zeroPoints=-1, blockSize=BLOCK)
        fields = {"detailsType": schema.QuantizationDetails.BlockwiseQuantization, "details": details}
        scales = np.repeat(scales, BLOCK, axis=1)
    else:
        fields = {"scale": scales.ravel().tolist(), "zeroPoint": [zero_point] * scales.size}
        fields["quantizedDimension"] = int(grain == "columns")
    b.graph.tensors[tensor].quantization = record("QuantizationParameters", **fields)
    return tensor, (values - zero_point) * scales.astype(np.float64)


def float_ops(shape, bits, grain, dequantize):
    """Gives the model, its inputs and its right outputs."""
    b = Builder()
    weights, real = quantized_matrix(b, shape, bits, grain)
    weights = b.op("DEQUANTIZE", [weights]) if dequantize else weights
    few, many, left = b.any("float32", 1, shape[1]), b.any("float32", 2, 9, shape[1]), b.any("float32", 2, shape[0])
    rows = b.any("int32", 5, low=0, high=shape[0])
    outputs = [
        b.op("FULLY_CONNECTED", [few, weights, -1], "FullyConnected"),
        b.op("FULLY_CONNECTED", [many, weights, -1], "FullyConnected", keepNumDims=True),
        b.op("BATCH_MATMUL", [left, weights], "BatchMatMul"),
        b.op("EMBEDDING_LOOKUP", [rows, weights]),
        b.op("GATHER", [weights, rows], "Gather"),
    ]
    x = b.values
    return b.finish(outputs), x, [x[0] @ real.T, x[1] @ real.T, x[2] @ real, real[x[3]], real[x[3]]]


def assert_near(actual, expected, tolerance):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


@pytest.mark.parametrize("dequantize", [False, True])
@pytest.mark.parametrize("shape", [(7, 64), LARGE])
@pytest.mark.parametrize(("bits", "grain"), ENCODINGS)
def test_float_ops_use_the_exact_weights(bits, grain, shape, dequantize):
    content, inputs, expected = float_ops(shape, bits, grain, dequantize)
    assert_near(run(litefuse.Interpreter(model_content=content, backend="cpu"), inputs), expected, 1e-6)


def rearranged_weights(b):
    """Integers that ops make of a constant, as in a converted model with a free batch, and those integers."""
    values = b.random.randint(-127, 128, (6, 1))
    made = b.scaled(b.constant(values, "int8"), 0.02)
    for name, argument in [("TILE", [1, 4]), ("TRANSPOSE", [1, 0]), ("RESHAPE", [3, 8])]:
        made = b.scaled(b.op(name, [made, b.ints(argument)], dtype="int8"), 0.02)
    return made, np.tile(values, [1, 4]).T.reshape(3, 8)


def test_rearranged_weights_serve_float_ops():
    b = Builder()
    weights, values = rearranged_weights(b)
    product = b.op("FULLY_CONNECTED", [b.any("float32", 2, 8), weights, -1], "FullyConnected")
    content = b.finish([product, b.op("DEQUANTIZE", [weights]), b.op("CAST", [weights]), weights])
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu"), b.values)
    assert_near(actual, [b.values[0] @ values.T * 0.02, values * 0.02, values, values], 1e-6)


def test_rearranged_weights_serve_quantized_ops():
    b = Builder()
    weights, _ = rearranged_weights(b)
    total = b.scaled(b.op("ADD", [b.activations("int8", 3, 8), weights], "Add", dtype="int8"), 0.07)
    assert_equal_to_litert(b.finish([total]), b.values, backend="cpu")


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize(("bits", "grain", "precision"), [(8, "rows", "f32_f16"), (4, "blocks", "f32")])
def test_packed_weights_on_devices(bits, grain, precision, backend, device):
    content, inputs, expected = float_ops(LARGE, bits, grain, dequantize=False)
    interpreter = litefuse.Interpreter(model_content=content, backend=backend, device=device, precision=precision)
    assert_near(run(interpreter, inputs), expected, 1e-5 if precision == "f32" else 3e-3)


@pytest.mark.parametrize(("backend", "device"), placements())
def test_tuning_binds_shared_weights(backend, device):
    content, inputs, expected = float_ops(LARGE, 8, "rows", dequantize=False)
    interpreter = litefuse.Interpreter(
        model_content=content, backend=backend, device=device, tune="fast", tune_seconds=2
    )
    assert_near(run(interpreter, inputs), expected, 1e-5)


def fully_connected(shape, bits, grain, rows=1):
    b = ModelBuilder()
    inputs = [b.input(rows, shape[1]), quantized_matrix(b, shape, bits, grain)[0], b.weights(shape[0])]
    return b.finish(b.op("FULLY_CONNECTED", inputs, "FullyConnected")), b.sample()


@pytest.mark.parametrize(("bits", "grain"), [(8, "rows"), (4, "rows"), (4, "blocks"), (2, "rows")])
def test_litert_reads_the_weights_alike(bits, grain):
    """It rounds the activations to 8 bits as well."""
    content, inputs = fully_connected((64, 128), bits, grain)
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu"), inputs)
    assert_near(actual, run(litert_interpreter(content), inputs), 1e-2)


def test_packed_weights_with_a_batch():
    content, [x] = fully_connected(LARGE, 4, "blocks")
    apart = [run(litefuse.Interpreter(model_content=content, backend="cpu"), [item])[0] for item in (x, -x)]
    together = run(litefuse.Interpreter(model_content=content, backend="cpu", batch=2), [np.concatenate([x, -x])])
    assert_near(together, [np.concatenate(apart)], 1e-6)


@pytest.mark.parametrize(("bits", "grain"), [(8, "rows"), (4, "blocks")])
def test_large_weights_stay_packed_on_the_device(bits, grain, tmp_path):
    shape, path = (2048, 2048), tmp_path / "model.tflite"
    path.write_bytes(fully_connected(shape, bits, grain)[0])
    command = [sys.executable, "-m", "litefuse", "inspect", path, "--target=h100"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    constants, arena = map(int, re.findall(r"(?:Constants|Arena): (\d+) bytes", report))
    assert constants + arena < 1.3 * np.prod(shape) * bits / 8


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_int4_weights_under_quantized_activations(dtype):
    b = Builder()
    x = b.activations(dtype, 1, 9, 8, 6, zero_point=0)
    outputs = []
    for name, options, shape, axis, fields in [
        ("CONV_2D", "Conv2D", (5, 3, 3, 6), 0, window(SAME, [1, 1], 0)),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 6), 3, {"depthMultiplier": 1, **window(SAME, [1, 1], 0)}),
        ("FULLY_CONNECTED", "FullyConnected", (5, 6), 0, {}),
    ]:
        if dtype == "int16" and axis == 3:  # LiteRT reads such weights without unpacking them.
            continue
        scales = b.random.uniform(0.05, 0.2, shape[axis])
        weights = b.scaled(packed(b, b.random.randint(-7, 8, shape), 4), scales)
        b.graph.tensors[weights].quantization.quantizedDimension = axis
        bias = b.scaled(b.constant(np.arange(shape[axis]), "int32" if dtype == "int8" else "int64"), scales * 0.043)
        outputs.append(b.scaled(b.op(name, [x, weights, bias], options, dtype=dtype, **fields), 0.2))
    assert_equal_to_litert(b.finish(outputs), b.values, backend="cpu")


def test_weights_that_the_model_quantizes_itself():
    b = Builder()
    rounded = b.op("DEQUANTIZE", [b.scaled(b.op("QUANTIZE", [b.weights(4, 6)], dtype="int8"), 0.125)])
    content = b.finish(b.op("FULLY_CONNECTED", [b.any("float32", 3, 6), rounded, -1], "FullyConnected"))
    assert_equal_to_litert(content, b.values, backend="cpu")
