"""Ops that LiteRT's Python package lacks, held against NumPy, and ops at the sizes where their algorithm changes."""

import itertools

import litefuse
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from model_builder import litert_interpreter, run
from test_integers import Builder
from test_lowering import placements

on_devices = pytest.mark.parametrize(("backend", "device"), placements())


def outputs_of(b, outputs, precision="f32", **options):
    return run(litefuse.Interpreter(model_content=b.finish(outputs), precision=precision, **options), b.values)


def distance(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def fourier(shape, lengths):
    b = Builder()
    spectrum = b.op(
        "RFFT2D", [b.given(b.random.uniform(-900, 1000, shape), "float32"), b.ints(lengths)], dtype="complex64"
    )
    turned = b.op("TRANSPOSE", [spectrum, b.ints(np.arange(len(shape))[::-1])], dtype="complex64")
    square = b.op("MUL", [spectrum, spectrum], "Mul", dtype="complex64")
    real = b.op("REAL", [turned])
    again = b.op("CAST", [b.op("CAST", [real], dtype="complex64")])
    return b, [real, b.op("IMAG", [spectrum]), b.op("COMPLEX_ABS", [spectrum]), b.op("IMAG", [square]), again]


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [((3, 1, 400), [1, 512]), ((5, 9), [8, 8]), ((2, 2, 3, 5000), [2, 4096]), ((1500, 3), [2048, 4])],
)
def test_fourier_equals_litert(shape, lengths):
    b, outputs = fourier(shape, lengths)
    expected = run(litert_interpreter(b.finish(outputs)), b.values)
    assert max(map(distance, outputs_of(b, outputs, backend="cpu"), expected)) < 1e-6


@on_devices
def test_fourier_keeps_its_accuracy_in_half_precision(backend, device):
    b, outputs = fourier((2, 1000), [2, 1024])
    expected = run(litert_interpreter(b.finish(outputs[:3])), b.values)
    assert max(map(distance, outputs_of(b, outputs[:3], "f16", backend=backend, device=device), expected)) < 2e-6


def test_complex_inputs_and_outputs():
    b = Builder()
    x = b.given([3e-30 + 4e-30j, -3e30 + 4e30j, 0, -2 - 0.5j], "complex64")
    size, product = outputs_of(
        b, [b.op("COMPLEX_ABS", [x]), b.op("REVERSE_V2", [x, b.ints([0])], dtype="complex64")], backend="cpu"
    )
    np.testing.assert_allclose(size, np.abs(b.values[0]), rtol=1e-6)
    np.testing.assert_array_equal(product, b.values[0][::-1], strict=True)


@on_devices
def test_arc_tangent_at_the_edges(backend, device):
    b = Builder()
    values = [0.0, -0.0, 1e-20, -1e20, 1, -1, 0.41, 0.42, 3, np.inf, -np.inf]
    y, x = b.given(np.reshape(values, (-1, 1)), "float32"), b.given(values, "float32")
    [actual] = outputs_of(b, b.op("ATAN2", [y, x]), backend=backend, device=device)
    np.testing.assert_allclose(actual, np.arctan2(*b.values), rtol=1e-6, atol=1e-30)


def pool_options(name, size, strides, padding):
    """A FlexBuffer map, or for a Flex op its name and a TensorFlow NodeDef."""
    options = {"ksize": [1, *size, 1], "strides": [1, *strides, 1], "padding": padding, "data_format": "NDHWC"}
    if not name.startswith("Flex"):
        builder = flexbuffers.Builder()
        with builder.Map():
            for key, value in options.items():
                builder.Key(key)
                (builder.String if isinstance(value, str) else builder.TypedVectorFromElements)(value)
        return bytes(builder.Finish())

    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    node = field(2, name[4:].encode())
    for key, value in options.items():
        stored = field(2, value.encode()) if isinstance(value, str) else field(1, field(3, bytes(value)))
        node += field(5, field(1, key.encode()) + field(2, stored))
    return bytes(flexbuffers.Dumps([name[4:], node.decode()]))


def pooled(x, reduce, size, strides, padding):
    windows = []
    for extent, taps, stride in zip(x.shape[1:4], size, strides, strict=True):
        count = -(-(extent if padding == "SAME" else extent - taps + 1) // stride)
        starts = np.arange(count) * stride - max((count - 1) * stride + taps - extent, 0) // 2
        windows.append([slice(max(start, 0), start + taps) for start in starts])
    values = [reduce(x[:, d, h, w], axis=(1, 2, 3)) for d, h, w in itertools.product(*windows)]
    return np.stack(values, axis=1).reshape(len(x), *map(len, windows), -1)


POOLS = [("MaxPool3D", "int8"), ("AvgPool3D", "int16"), ("FlexMaxPool3D", "float32"), ("FlexAvgPool3D", "float32")]


@on_devices
@pytest.mark.parametrize(("name", "dtype"), POOLS)
def test_pool_3d(name, dtype, backend, device):
    b = Builder()
    encode = (lambda tensor: tensor) if dtype == "float32" else (lambda tensor: b.scaled(tensor, 0.1))
    x, shapes = encode(b.any(dtype, 2, 5, 6, 7, 3)), [((3, 2, 4), (2, 1, 3), "SAME"), ((2, 2, 1), (1, 2, 2), "VALID")]
    outputs = [encode(b.op(name, [x], custom=pool_options(name, *shape), dtype=dtype)) for shape in shapes]
    for actual, shape in zip(outputs_of(b, outputs, backend=backend, device=device), shapes, strict=True):
        expected = pooled(b.values[0].astype(np.float64), np.max if "Max" in name else np.mean, *shape)
        if dtype != "float32":
            expected = np.trunc(expected + np.copysign(0.5, expected))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@on_devices
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-6), ("f16", 2e-3)])
def test_resampler(precision, tolerance, backend, device):
    """Each pixel counts by a tent around the place that is asked for."""
    b = Builder()
    image, warp = b.any("float32", 2, 4, 3000, 3), b.given(b.random.uniform(-2, [3001, 5], (2, 9, 20, 2)), "float32")
    b.values[1][0, 0, :4] = [[-1, 0], [-0.5, 3.5], [2999, 3], [1e30, -1e30]]
    tents = [
        np.maximum(1 - np.abs(b.values[1][..., axis, None] - np.arange(size)), 0) for axis, size in enumerate([3000, 4])
    ]
    expected = np.einsum("bijx,bijy,byxc->bijc", *tents, b.values[0], optimize=True)
    [actual] = outputs_of(b, b.op("Resampler", [image, warp], custom=b""), precision, backend=backend, device=device)
    assert distance(actual, expected) < tolerance


def assert_top_k_equals_litert(shape, count, **options):
    b = Builder()
    x = b.given(np.round(b.random.standard_normal(shape), 2), "float32")
    outputs = b.op("TOPK_V2", [x, b.ints(count)], count=2)
    b.graph.tensors[outputs[1]].type = schema.TensorType.INT32
    expected = run(litert_interpreter(b.finish(outputs)), b.values)
    np.testing.assert_equal(outputs_of(b, outputs, "f16", **options), expected)


@pytest.mark.parametrize(("shape", "count"), [((3, 9000), 9000), ((70, 1000), 300), ((40_000,), 300), ((2, 3), 0)])
def test_top_k_of_any_size(shape, count):
    assert_top_k_equals_litert(shape, count, backend="cpu")


@on_devices
def test_top_100_of_50000(backend, device):
    assert_top_k_equals_litert((1, 50_000), 100, backend=backend, device=device)


@on_devices
def test_scatter_of_1000_rows_into_100000(backend, device):
    b = Builder()
    places = b.given(b.random.choice([0, 99_999, *b.random.randint(0, 100_000, 300)], (1000, 1)), "int32")
    result = b.op("SCATTER_ND", [places, b.any("float32", 1000, 4), b.ints([100_000, 4])])
    expected = run(litert_interpreter(b.finish(result)), b.values)
    np.testing.assert_equal(outputs_of(b, result, backend=backend, device=device), expected)


@on_devices
def test_long_sums_pass_the_range_of_a_half(backend, device):
    b = Builder()
    result = b.op("CUMSUM", [b.given(np.full(300, 1001), "float32"), b.ints(0)], "Cumsum")
    np.testing.assert_array_equal(
        outputs_of(b, result, "f16", backend=backend, device=device)[0], np.cumsum(b.values[0])
    )
