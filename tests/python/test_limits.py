"""A small file cannot ask for much time or memory while it loads, and its names stay text."""

import functools
import json
import subprocess
import sys
import time

import litefuse
import numpy as np
import pytest
from lowering_cases import window
from model_builder import SAME, ModelBuilder, record, run
from test_lstm import make_lstm


def load(content):
    interpreter = litefuse.Interpreter(model_content=content, backend="cpu")
    interpreter.allocate_tensors()
    return interpreter


def ones(b, *shape):
    return b.op("FILL", [b.ints(shape), b.constant(1, "float32")])


def total(b, x, rank):
    return b.op("ADD", [b.op("SUM", [x, b.ints(np.arange(rank))], "Reducer"), b.input(1)])


def large_fill(b):
    return total(b, ones(b, 2**15, 2**15), 2)


def many_fills(b):
    return [total(b, ones(b, 2**22), 1) for _ in range(500)]


def long_convolution(b):
    inputs = [ones(b, 1, 1000, 1000, 1), ones(b, 1, 999, 999, 1), -1]
    return total(b, b.op("CONV_2D", inputs, "Conv2D", **window(SAME, [1, 1], 0)), 4)


def test_an_empty_tensor_costs_nothing_whatever_its_other_extents():
    b = ModelBuilder()
    content, start = b.finish(total(b, ones(b, 2**31 - 1, 5, 0, 1), 4)), time.process_time()
    assert run(load(content), [np.ones(1, np.float32)])[0] == 1
    assert time.process_time() - start < 5


def deep_one_hot(b):
    inputs = [b.input(1, dtype="int32"), b.ints(2**30), b.weights(), b.weights()]
    return total(b, b.op("ONE_HOT", inputs, "OneHot", axis=-1), 2)


@pytest.mark.parametrize("make", [large_fill, many_fills, long_convolution, deep_one_hot])
def test_costly_constants_are_left_to_the_run(make):
    b = ModelBuilder()
    content, start = b.finish(make(b)), time.process_time()
    load(content)
    assert time.process_time() - start < 5


def test_a_constant_that_is_not_folded_is_still_right():
    b = ModelBuilder()
    assert run(load(b.finish(total(b, ones(b, 2**12, 2**13), 2))), [np.float32([4])])[0] == 2**25 + 4


def test_indices_too_many_for_a_table_are_still_right():
    b, depth = ModelBuilder(), 2**22 + 5
    inputs = [b.input(3, dtype="int32"), b.ints(depth), b.constant(1, "float32"), b.constant(0, "float32")]
    places = np.int32([0, 2049, depth - 1])
    (rows,) = run(load(b.finish(b.op("ONE_HOT", inputs, "OneHot", axis=-1))), [places])
    assert rows.shape == (3, depth)
    assert np.array_equal(rows.nonzero(), [[0, 1, 2], places])


def many_ranges(b):
    return [b.op("RANGE", [b.ints(0), b.ints(2**22), b.ints(1)], dtype="int32") for _ in range(100)]


def long_range(b):
    return b.op("RANGE", [b.ints(0), b.ints(2**24), b.ints(1)], dtype="int32")


def many_tables(b):
    """Each is a table of 65,536 entries."""
    x = b.input(1, dtype="int16")
    outputs = [b.op("SQRT", [x], dtype="int16") for _ in range(1200)]
    for tensor in b.graph.tensors:
        tensor.quantization = record("QuantizationParameters", scale=[0.5], zeroPoint=[0])
    return outputs


def sparse_and_vast(b):
    segments = {"arraySegmentsType": 1, "arraySegments": record("Int32Vector", values=[0, 1])}
    level = record(
        "DimensionMetadata", format=1, arrayIndicesType=1, arrayIndices=record("Int32Vector", values=[0]), **segments
    )
    sparsity = record("SparsityParameters", traversalOrder=[0], dimMetadata=[level])
    return b.op("DENSIFY", [b.constant([1], "float32", shape=[2**28], sparsity=sparsity)])


def vast_result(b):
    return b.op("ADD", [b.input(2**16, 1), b.input(2**16)])


def vast_operand(b):
    return b.op("ABS", [vast_result(b)])


def many_axes(b):
    return b.op("RESHAPE", [b.input(1), b.ints([1] * 17)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (many_ranges, "its constants come to"),
        (long_range, "a table of 16777216 elements"),
        (many_tables, "its constants come to"),
        (sparse_and_vast, "far more than its size"),
        (vast_result, "a tensor may have 2147483647 elements"),
        (vast_operand, "a tensor may have 2147483647 elements"),
        (many_axes, "rank 17 is above the limit of 16"),
    ],
)
def test_a_limit_is_named(make, message):
    b = ModelBuilder()
    with pytest.raises(ValueError, match=message):
        load(b.finish(make(b)))


def test_too_many_tensors():
    b = ModelBuilder()
    one = record("Tensor")
    one.Pack = functools.cache(one.Pack)
    b.graph.tensors = [one] * 1_000_001
    with pytest.raises(ValueError, match="1000001 tensors, above the limit of 1000000"):
        load(b.finish())


def test_a_long_sequence_is_not_unrolled():
    b = make_lstm("", "float")
    b.graph.tensors[0].shape[1] = 10**6
    start = time.process_time()
    assert load(b.finish()).get_output_details()[0]["shape"][1] == 10**6
    assert time.process_time() - start < 10


def test_names_stay_text(tmp_path):
    name = b'../\x1b[2J\xff</script><img src=x onerror=alert(1)>"\\'
    b = ModelBuilder()
    b.graph.outputs = [b.op("ABS", [b.input(2)], shape=[2])]
    for tensor in b.graph.tensors:
        tensor.name = name
    (folder := tmp_path / "work").mkdir()
    (folder / "model.tflite").write_bytes(b.finish())
    np.save(folder / "x.npy", np.ones(2, np.float32))

    def command(*arguments, succeeds=True):
        done = subprocess.run(
            [sys.executable, "-m", "litefuse", *arguments], cwd=folder, capture_output=True, check=False
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        assert b"\x1b" not in done.stdout + done.stderr
        done.stderr.decode()
        return done.stdout.decode()

    assert r"\x1b[2J\xff" in command("inspect", "model.tflite", "--emit=kernels")
    command("run", "model.tflite", "--input=x.npy", "--output=y.npz")
    json.loads(command("profile", "model.tflite", "--json", "--html=page.html"))
    assert "<img" not in (folder / "page.html").read_text()
    assert not any(b"onerror" in path.read_bytes() for path in (folder / "kernels").iterdir())
    assert not any("/.." in f"/{key}" and "/" in key for key in np.load(folder / "y.npz"))
    assert [path.name for path in tmp_path.iterdir()] == ["work"]
    b.graph.tensors[0].shape = [-1]
    (folder / "model.tflite").write_bytes(b.finish())
    command("inspect", "model.tflite", succeeds=False)


def test_attention_whose_scores_could_not_be_stored(tmp_path):
    b = ModelBuilder()
    q, k, v = (b.input(1, 32, 8192, 64) for _ in range(3))
    scores = b.op("BATCH_MATMUL", [q, k], "BatchMatMul", adjY=True)
    weights = b.op("SOFTMAX", [scores], "Softmax", beta=0.125)
    path = tmp_path / "attention.tflite"
    path.write_bytes(b.finish(b.op("BATCH_MATMUL", [weights, v], "BatchMatMul")))
    command = [sys.executable, "-m", "litefuse", "inspect", path, "--target=h100"]
    assert "Intermediate tensors: none" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
