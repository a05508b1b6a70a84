"""Holds LSTMs against LiteRT over several runs, so that their state counts too."""

import re
import subprocess
import sys

import litefuse
import numpy as np
import pytest
from model_builder import RELU6, ModelBuilder, litert_interpreter, record, run
from test_lowering import placements

TANH = 4
INPUTS, CELLS, BATCH, STEPS = 5, 8, 2, 3
FEATURES = [
    "",
    "cifg time_major",
    "peephole clips",
    "projection clips",
    "layer_norm",
    "cifg peephole projection layer_norm clips",
    "one_step",
    "one_step peephole projection layer_norm",
]


def scaled(b, tensor, scale, zero_point=0):
    b.graph.tensors[tensor].quantization = record("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
    return tensor


def make_lstm(features, kind):
    """`kind` is float, int8, or hybrid for int8 weights. `dequantized` has the hybrid's weights as floats."""
    b, has = ModelBuilder(), features.split().__contains__
    exact = kind == "int8"
    outputs = 6 if has("projection") else CELLS

    def weights(*shape, dtype="int8", size=0.8):
        limit = 4000 if dtype == "int32" else np.iinfo(dtype).max
        values, scale = b.random.randint(-limit, limit, shape), b.random.uniform(0.5, 1) * size / limit
        if exact or (kind == "hybrid" and len(shape) == 2):
            return scaled(b, b.constant(values, dtype), scale)
        return b.constant(values * np.float32(scale), "float32")

    def gates(make, present=True, candidate=True):
        numbers = (0, 1, 2, 3) if candidate else (0, 1, 3)
        return [make() if present and (number > 0 or not has("cifg")) else -1 for number in numbers]

    def activations(tensor, scale, zero_point):
        return scaled(b, tensor, scale, zero_point) if exact else tensor

    dtype = "int8" if exact else "float32"
    leading = [BATCH] if has("one_step") else [STEPS, BATCH] if has("time_major") else [BATCH, STEPS]
    inputs = [
        activations(b.input(*leading, INPUTS, dtype=dtype), 0.02, 3),
        *gates(lambda: weights(CELLS, INPUTS)),
        *gates(lambda: weights(CELLS) if has("diagonal") else weights(CELLS, outputs)),
        *gates(lambda: weights(CELLS, dtype="int16"), has("peephole"), candidate=False),
        *gates(lambda: weights(CELLS, dtype="int32")),
        *([weights(outputs, CELLS), weights(outputs, dtype="int32")] if has("projection") else [-1, -1]),
        activations(b.variable(BATCH, outputs, dtype=dtype), 0.007, -5),
        activations(b.variable(BATCH, CELLS, dtype="int16" if exact else dtype), 2**-11, 0),
        *gates(lambda: weights(CELLS, dtype="int16", size=2), has("layer_norm")),
    ]
    fields = {"fusedActivationFunction": RELU6 if has("relu") else TANH}
    fields |= {"cellClip": 0.7, "projClip": 0.4} if has("clips") else {}
    if has("one_step"):
        result = b.op("LSTM", inputs, "LSTM", dtype=dtype, **fields)
    else:
        fields |= {"timeMajor": has("time_major"), "diagonalRecurrentTensors": has("diagonal")}
        result = b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "UnidirectionalSequenceLSTM", dtype=dtype, **fields)
    if exact:
        sums = [scaled(b, b.tensor(dtype="int16"), 0.0002 + 0.00003 * gate) for gate in range(4)]
        b.graph.operators[-1].intermediates = [*sums, scaled(b, b.tensor(dtype="int8"), 0.007, -5)]
    b.graph.outputs = [activations(result, 0.007, -5)]
    return b


def make_basic():
    b = ModelBuilder()
    inputs = [b.input(BATCH, INPUTS), b.input(BATCH, CELLS), b.weights(4 * CELLS, INPUTS + CELLS), b.weights(4 * CELLS)]
    results = b.op(
        "LSTM", [*inputs, b.input(BATCH, CELLS)], "LSTM", count=4, fusedActivationFunction=TANH, kernelType=1
    )
    b.graph.outputs = results[:2]
    return b


def stream(interpreter):
    interpreter.allocate_tensors()
    random, results = np.random.RandomState(1), []
    for _ in range(12):
        for detail in interpreter.get_input_details():
            limit = 128 if detail["dtype"] == np.int8 else 2
            interpreter.set_tensor(
                detail["index"], random.uniform(-limit, limit, detail["shape"]).astype(detail["dtype"])
            )
        interpreter.invoke()
        results += [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]
    return np.stack(results)


def assert_follows_litert(ours, theirs, **options):
    actual = stream(litefuse.Interpreter(model_content=ours.finish(), precision="f32", **options))
    expected = stream(litert_interpreter(theirs.finish()))
    assert len(np.unique(expected)) > 30
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5, strict=True)


@pytest.mark.parametrize("kind", ["float", "int8", "hybrid"])
@pytest.mark.parametrize("features", FEATURES)
def test_follows_litert(features, kind):
    """LiteRT would quantize a hybrid's activations, so it gets the same weights as floats."""
    assert_follows_litert(
        make_lstm(features, kind), make_lstm(features, kind.replace("hybrid", "float")), backend="cpu"
    )


@pytest.mark.parametrize("features", ["diagonal", "relu"])
def test_float_only_options(features):
    assert_follows_litert(make_lstm(features, "float"), make_lstm(features, "float"), backend="cpu")


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize(("features", "kind"), [(FEATURES[5], "float"), ("", "int8"), (FEATURES[7], "int8")])
def test_on_devices(features, kind, backend, device):
    assert_follows_litert(make_lstm(features, kind), make_lstm(features, kind), backend=backend, device=device)


def test_basic_kernel():
    assert_follows_litert(make_basic(), make_basic(), backend="cpu")


def test_a_weight_of_the_wrong_shape_is_named():
    b = make_lstm("", "float")
    b.graph.operators[0].inputs[6] = b.weights(CELLS, CELLS + 1)
    with pytest.raises(ValueError, match=r"input 6 has shape \[8, 9\] but must have \[8, 8\]"):
        run(litefuse.Interpreter(model_content=b.finish(), backend="cpu"), b.sample())


def with_steps(kind, steps):
    b = make_lstm("", kind)
    b.graph.tensors[0].shape[1] = steps
    return b.finish()


@pytest.mark.parametrize("kind", ["float", "int8"])
def test_the_program_does_not_grow_with_the_steps(kind, tmp_path):
    def launches(steps):
        (path := tmp_path / "model.tflite").write_bytes(with_steps(kind, steps))
        command = [sys.executable, "-m", "litefuse", "inspect", path, "--target=h100"]
        return int(re.search(r"Kernels: (\d+)", subprocess.check_output(command, text=True))[1])

    assert max(launches(24), launches(10_000)) < 10


@pytest.mark.parametrize(("backend", "device"), placements())
def test_a_long_sequence(backend, device):
    """It passes lavapipe's limit on a kernel's loop iterations."""
    content, inputs = with_steps("float", 5000), [np.random.RandomState(1).randn(BATCH, 5000, INPUTS).astype("float32")]
    actual = run(litefuse.Interpreter(model_content=content, precision="f32", backend=backend, device=device), inputs)
    np.testing.assert_allclose(actual[0], run(litert_interpreter(content), inputs)[0], atol=1e-4)


def test_the_state_takes_another_batch():
    def program(interpreter):
        for index, shape in zip([inputs[0], *inputs[18:20]], [[5, STEPS, INPUTS], [5, CELLS], [5, CELLS]], strict=True):
            interpreter.resize_tensor_input(index, shape)
        return stream(interpreter)

    b = make_lstm("", "float")
    content, inputs = b.finish(), b.graph.operators[0].inputs
    actual = program(litefuse.Interpreter(model_content=content, precision="f32"))
    np.testing.assert_allclose(actual, program(litert_interpreter(content)), atol=2e-5, strict=True)


def test_the_state_may_be_an_input():
    def program(interpreter):
        last = stream(interpreter)[-1]
        interpreter.invoke()
        return last, interpreter.get_tensor(cell), interpreter.get_tensor(b.graph.outputs[0])

    b = make_lstm("", "float")
    cell = b.graph.operators[0].inputs[19]
    b.graph.inputs = [*b.graph.inputs, cell]
    ours = litefuse.Interpreter(model_content=b.finish(), precision="f32")
    for actual, expected in zip(program(ours), program(litert_interpreter(b.finish())), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-5)
