"""NaN and masks in the ops whose lowering decides what becomes of them."""

import litefuse
import numpy as np
import pytest
from model_builder import ModelBuilder, litert_interpreter, record, run
from test_lowering import placements

on_devices = pytest.mark.parametrize(("backend", "device"), placements())
NAN, INF = np.nan, np.inf


def both(b, outputs, inputs, **options):
    content = b.finish(outputs)
    return run(litefuse.Interpreter(model_content=content, **options), inputs), run(litert_interpreter(content), inputs)


@on_devices
def test_arg_max_and_arg_min_pass_over_nan(backend, device):
    # Rows of four or more take LiteRT's SIMD path, where a NaN's effect depends on its lane and on the processor.
    x = np.float32([[NAN, 1, 3], [1, NAN, 0], [NAN] * 3, [NAN, -INF, -INF], [NAN, NAN, INF]])
    b = ModelBuilder()
    source = b.input(*x.shape)
    outputs = [
        b.op(name, [source, b.ints(axis)], table, dtype="int32", outputType=2)
        for name, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin"))
        for axis in (0, 1)
    ]
    np.testing.assert_equal(*both(b, outputs, [x], backend=backend, device=device))


@on_devices
@pytest.mark.parametrize("beta", [0.3, 1.0, 4.0])
def test_softmax_of_a_row_that_is_all_the_lowest_float(backend, device, beta):
    b = ModelBuilder()
    x = np.float32([np.arange(8), np.full(8, np.finfo("f").min)])
    ours, theirs = both(
        b, [b.op("SOFTMAX", [b.input(2, 8)], "Softmax", beta=beta)], [x], backend=backend, device=device
    )
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5)
    np.testing.assert_allclose(ours[0][1], 1 / 8, rtol=1e-6)


@on_devices
def test_nan_is_quantized_to_the_lowest_value(backend, device):
    b = ModelBuilder()
    result = b.op("QUANTIZE", [b.input(4)], dtype="int8")
    b.graph.tensors[result].quantization = record("QuantizationParameters", scale=[0.5], zeroPoint=[3])
    interpreter = litefuse.Interpreter(model_content=b.finish([result]), backend=backend, device=device)
    assert run(interpreter, [np.float32([NAN, INF, -INF, 1])])[0].tolist() == [-128, 127, -128, 5]
