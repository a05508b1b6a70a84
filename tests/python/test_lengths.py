"""Holds programs that serve a range of shapes against LiteRT, and counts what is compiled."""

import contextlib

import litefuse
import numpy as np
import pytest
from interface_support import command, every_backend
from litefuse.compiled_model import CompiledModel
from model_builder import SAME, as_batch, litert_interpreter, run, schema
from structure_models import Builder, gated_recurrence


def free(b, *signature, dtype="float32"):
    x = b.input(*(max(extent, 1) for extent in signature), dtype=dtype)
    b.graph.tensors[x].shapeSignature = list(signature)
    return x


def extent(b, x, axis):
    return b.op(
        "GATHER",
        [b.op("SHAPE", [x], "Shape", outType=schema.TensorType.INT32, dtype="int32"), b.ints(axis)],
        "Gather",
        dtype="int32",
    )


def encoder(b):
    """As Keras converts one: shapes are computed, and dense layers flatten the batch. Positions end at 80."""
    ids = free(b, -1, -1, dtype="int32")
    batch, length = extent(b, ids, 0), extent(b, ids, 1)
    positions = b.op("RANGE", [b.ints(0), length, b.ints(1)], dtype="int32")
    x = b.op("GATHER", [b.weights(20, 8), ids], "Gather")
    x = b.op("ADD", [x, b.op("GATHER", [b.weights(80, 8), positions], "Gather")])

    def dense():
        rows = b.op("FULLY_CONNECTED", [x, b.weights(8, 8), -1], "FullyConnected")
        return b.op("RESHAPE", [rows, b.vector(batch, length, b.ints(8))])

    scores = b.op("BATCH_MATMUL", [dense(), dense()], "BatchMatMul", adjY=True)
    mixed = b.op("BATCH_MATMUL", [b.op("SOFTMAX", [scores], "Softmax", beta=0.3), dense()], "BatchMatMul")
    return [mixed, b.op("DIV", [b.op("SUM", [mixed, b.ints([1])], "Reducer"), b.op("CAST", [length])])]


def audio(b):
    x = free(b, -1, 1, -1, 3)
    x = b.op("CONV_2D", [x, b.weights(4, 1, 4, 3), b.weights(4)], "Conv2D", padding=SAME, strideW=2, strideH=1)
    window = {"padding": SAME, "strideW": 2, "strideH": 1, "filterWidth": 3, "filterHeight": 1}
    x = b.op("AVERAGE_POOL_2D", [x], "Pool2D", **window)
    return [b.op("REVERSE_V2", [x, b.ints([2])]), b.op("MEAN", [x, b.ints([2])], "Reducer")]


def rnn_with_state(b):
    x = free(b, 1, -1, 3)
    layers = [[b.weights(4, 3), b.constant(np.eye(4) / 2, "float32"), b.weights(4), b.variable(1, 4)] for _ in range(2)]
    inputs = [x, *layers[0], *layers[1], -1, -1, -1]
    options = {"fusedActivationFunction": 4, "mergeOutputs": True}
    return [b.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, "BidirectionalSequenceRNN", **options)]


def gru(b):
    x = free(b, -1, 2, 3)
    return gated_recurrence(b, x, extent(b, x, 0))


def loop_on_the_host(b):
    """A gather by the state is no cell for a kernel's loop."""
    x = free(b, -1, 1, 3)

    def body(i, n, rows, total):
        row = b.op("GATHER", [rows, i], "Gather", shape=(1, 3))
        rotated = b.op("GATHER", [total, b.ints([1, 2, 0])], "Gather", axis=1, shape=(1, 3))
        return [b.next(i), n, rows, b.same("ADD", row, rotated)]

    start = [b.ints(0), extent(b, x, 0), x, b.weights(1, 3)]
    return b.loop(start, lambda i, n, *_: b.less(i, n), body)[3:]


def upsampling(b):
    x = free(b, -1, -1, 2, 1)
    return [b.op("RESIZE_BILINEAR", [x, b.vector(b.next(extent(b, x, 1)), b.ints(3))], "ResizeBilinear")]


def build(model):
    b = Builder()
    return b.finish(model(b))


def run_at(interpreter, shape, seed=0):
    source = interpreter.get_input_details()[0]
    interpreter.resize_tensor_input(source["index"], shape)
    random = np.random.RandomState(seed)
    values = random.randint(0, 20, shape) if source["dtype"] == np.int32 else random.uniform(-1, 1, shape)
    return run(interpreter, [values.astype(source["dtype"])])


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def assert_as_litert(interpreter, content, shapes):
    for seed, shape in enumerate(shapes):
        assert_close(run_at(interpreter, shape, seed), run_at(litert_interpreter(content), shape, seed))


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Counts the graphs that have been compiled."""
    monkeypatch.setenv("LITEFUSE_DUMP_GRAPHS", str(tmp_path / "graphs"))
    return lambda: len(list(tmp_path.glob("graphs/*_00_input.txt")))


@pytest.fixture
def device():
    """A back end that compiles. Of the CPU's drivers, Vulkan's is the quicker at it."""
    for backend in ("cuda", "metal", "vulkan", "opencl"):
        with contextlib.suppress(RuntimeError):
            return litefuse.Interpreter(model_content=build(audio), backend=backend).backend
    pytest.skip("only the reference is present, and it compiles nothing")


# The first shape, and then those of one range.
SHAPES = {
    encoder: [(1, 5), (3, 7), (4, 32), (3, 1), (4, 20), (3, 7)],
    audio: [(1, 1, 9, 3), *((1, 1, length, 3) for length in (30, 1, 2, 3, 4, 32, 17))],
    rnn_with_state: [(1, length, 3) for length in (4, 9, 32, 2, 9)],
    gru: [(length, 2, 3) for length in (4, 50, 64, 57, 49)],
    loop_on_the_host: [(length, 1, 3) for length in (1, 50, 64, 57)],
}


@every_backend
@pytest.mark.parametrize("model", SHAPES, ids=lambda model: model.__name__)
def test_a_range_compiles_once_and_equals_litert(model, backend, programs):
    content, shapes = build(model), SHAPES[model]
    interpreter = litefuse.Interpreter(model_content=content, backend=backend)
    assert_as_litert(interpreter, content, shapes[:2])
    compiled = programs()
    assert_as_litert(interpreter, content, shapes[2:])
    assert programs() == compiled


def test_a_range_ends_where_the_model_does(device, programs):
    content = build(encoder)
    interpreter = litefuse.Interpreter(model_content=content, backend=device)
    assert_as_litert(interpreter, content, [(1, 69), (1, 70), (1, 80), (1, 65)])
    assert programs() == 2
    with pytest.raises(ValueError, match="an index is out of range"):
        run_at(interpreter, (1, 81))


def test_only_the_true_indices_are_checked(device):
    content = build(encoder)
    interpreter = litefuse.Interpreter(model_content=content, backend=device)
    assert_as_litert(interpreter, content, [(1, 5), (1, 9)])
    with pytest.raises(RuntimeError, match="an index is out of range"):
        run(interpreter, [np.array([[0] * 8 + [20]], np.int32)])
    assert_as_litert(interpreter, content, [(1, 8)])


def test_a_shape_that_keeps_coming_back_gets_exact_kernels(device, programs):
    content = build(audio)
    interpreter = litefuse.Interpreter(model_content=content, backend=device)
    assert_as_litert(interpreter, content, [(1, 1, 9, 3), *[(1, 1, 11, 3), (1, 1, 12, 3)] * 31, (1, 1, 11, 3)])
    assert programs() == 2
    before = [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]
    interpreter.invoke()
    assert programs() == 3
    assert_close([interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()], before)
    assert_as_litert(interpreter, content, [(1, 1, 12, 3), (1, 1, 11, 3)])
    assert programs() == 3


def test_an_op_that_cannot_ignore_padding_keeps_exact_shapes(device, programs):
    content = build(upsampling)
    assert_as_litert(
        litefuse.Interpreter(model_content=content, backend=device), content, [(1, n, 2, 1) for n in (3, 4, 5)]
    )
    assert programs() == 3


def test_a_batch_of_runs_takes_any_length(device, programs):
    content = build(encoder)
    interpreter = litefuse.Interpreter(model_content=content, backend=device, batch=2)
    for length in (3, 9, 20):
        ids = np.random.RandomState(length).randint(0, 20, (2, length)).astype(np.int32)
        expected = []
        for row in ids:
            theirs = litert_interpreter(content)
            theirs.resize_tensor_input(0, (1, length))
            expected.append(run(theirs, [row[None]]))
        interpreter.resize_tensor_input(0, ids.shape)
        assert_close(run(interpreter, [ids]), as_batch(expected))
    assert programs() == 2


def test_the_callers_buffers_need_no_room_for_padding(device, programs, monkeypatch):
    monkeypatch.setenv("LITEFUSE_BACKEND", device)
    content = build(audio)
    model = CompiledModel.from_buffer(content)
    for length in (9, 5, 20):
        shape = (1, 1, length, 3)
        model.resize_input_tensor(0, shape)
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        for seed in range(2):
            inputs[0].write(np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32))
            model.run_by_index(0, inputs, outputs)
            expected = run_at(litert_interpreter(content), shape, seed)
            assert_close(
                [ours.read(y.size, np.float32).reshape(y.shape) for ours, y in zip(outputs, expected, strict=True)],
                expected,
            )
    assert programs() == 2


def test_inspect_takes_shapes_and_names_the_op_that_prevents_a_range(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(build(upsampling))
    report = command("inspect", path, "--backend", "cpu", "--shape", "t0=5,40,2,1").stdout
    assert "float32 [5, 41, 3, 1]" in report
    assert "Free batch: extents share programs, here up to [6, 40, 2, 1]" in report
    assert "Free length: each extent is compiled, because of RESIZE_BILINEAR (op 4)" in report
    for shape, message in ("x=1,2", 'has no input "x"'), ("1,two", "is not a shape"):
        assert message in command("check", path, "--backend", "cpu", "--shape", shape).stderr
