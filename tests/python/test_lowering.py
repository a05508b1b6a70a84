"""Holds every lowered op against LiteRT."""

import re
import subprocess
import sys

import litefuse
import numpy as np
import pytest
from lowering_cases import CASES, build, window
from model_builder import SAME, ModelBuilder, as_batch, assert_same, litert_interpreter, run

BATCH = 3


def placements():
    listing = subprocess.run([sys.executable, "-m", "litefuse", "devices"], capture_output=True, text=True, check=True)
    return re.findall(r"^[* ] (\w+) +(\d+) ", listing.stdout, re.MULTILINE)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("backend", "device"), placements())
def test_op_equals_litert(name, backend, device):
    builder, content = build(name)
    inputs = builder.sample()
    actual = run(litefuse.Interpreter(model_content=content, backend=backend, device=device, precision="f32"), inputs)
    assert_same(actual, run(litert_interpreter(content), inputs))


@pytest.mark.parametrize("name", CASES)
def test_batch_equals_separate_runs(name):
    builder, content = build(name)
    items = [builder.sample() for _ in range(BATCH)]
    results = [run(litert_interpreter(content), item) for item in items]
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu", batch=BATCH), as_batch(items))
    assert_same(actual, as_batch(results))


@pytest.mark.parametrize(("name", "shape"), [("keras_flatten", (5, 2, 2, 2)), ("softmax-1.0", (2, 4, 3))])
def test_resized_input_equals_litert(name, shape):
    _, content = build(name)
    inputs = [np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32)]
    ours, theirs = litefuse.Interpreter(model_content=content, backend="cpu"), litert_interpreter(content)
    for interpreter in (ours, theirs):
        interpreter.resize_tensor_input(0, shape)
    assert_same(run(ours, inputs), run(theirs, inputs))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "shape", "axis"),
    [
        ("CONV_2D", "Conv2D", (4, 3, 3, 4), 0),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 4), 3),
        ("FULLY_CONNECTED", "FullyConnected", (4, 4), 0),
    ],
)
def test_int8_weights_compute_in_float(name, options, shape, axis, per_channel):
    """LiteRT would also quantize the activations, so it gets the same weights through DEQUANTIZE."""

    def model(dequantize):
        b = ModelBuilder()
        x, weights = b.input(1, 5, 6, 4), b.quantized(*shape, axis=axis if per_channel else None)
        inputs = [x, b.op("DEQUANTIZE", [weights]) if dequantize else weights, b.weights(4)]
        return b.finish(b.op(name, inputs, options, **(window(SAME, [1, 1], 0) if len(shape) == 4 else {}))), b.sample()

    content, inputs = model(dequantize=False)
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu"), inputs)
    assert_same(actual, run(litert_interpreter(model(dequantize=True)[0]), inputs))
