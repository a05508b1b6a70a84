"""The Interpreter's contract, and its errors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from interface_support import difference_model, every_backend, sample, unsupported_model
from litefuse import Interpreter
from model_builder import ModelBuilder, litert_interpreter, run

MODEL = difference_model()
X, Y, DIFFERENCE, POSITIVE, TWO, DOUBLED = range(6)


def allocated(backend="cpu", **options):
    interpreter = Interpreter(model_content=MODEL, backend=backend, **options)
    interpreter.allocate_tensors()
    return interpreter


@pytest.mark.parametrize("free", [True, False])
def test_details_equal_litert_before_and_after_a_resize(free):
    builder = ModelBuilder()
    content = MODEL if free else builder.finish(builder.op("RELU", [builder.input(1, 2, 3)], shape=(1, 2, 3)))
    pair = Interpreter(model_content=content, backend="cpu"), litert_interpreter(content)

    def compare():
        ours, theirs = (each.get_input_details() + each.get_output_details() for each in pair)
        assert repr(ours) == repr(theirs)

    compare()
    for each in pair:
        for detail in each.get_input_details():
            each.resize_tensor_input(detail["index"], np.array([1, 5, 3], np.int32))
    compare()
    for each in pair:
        each.allocate_tensors()
    compare()


@every_backend
def test_inputs_persist_and_results_are_never_overwritten(backend):
    interpreter = allocated(backend)
    assert interpreter.backend == backend
    x, y = sample(0), sample(1)
    first = run(interpreter, [x, y])[1]
    changed = sample(2)
    interpreter.set_tensor(Y, changed)
    changed[:] = 0
    interpreter.allocate_tensors()
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(DIFFERENCE), x - sample(2))
    np.testing.assert_array_equal(interpreter.get_tensor(X), x)
    np.testing.assert_array_equal(first, x - y)


@every_backend
def test_resizing_back_and_forth(backend):
    interpreter = allocated(backend)
    for seed, rows in enumerate([5, 2, 5]):
        x, y = sample(seed, (1, rows, 3)), sample(seed + 9, (1, rows, 3))
        interpreter.resize_tensor_input(X, x.shape, strict=True)
        interpreter.resize_tensor_input(Y, y.shape)
        with pytest.raises(RuntimeError, match="allocate_tensors"):
            interpreter.invoke()
        np.testing.assert_array_equal(run(interpreter, [x, y])[0], np.maximum(x - y, 0) * 2)


def test_more_shapes_than_are_kept():
    interpreter = allocated()
    for rows in [*range(1, 12), 1, 11]:
        interpreter.resize_tensor_input(X, [rows, 2, 3])
        x = sample(rows, (rows, 2, 3))
        np.testing.assert_array_equal(run(interpreter, [x, sample(0)])[1], x - sample(0))


@every_backend
def test_batch(backend):
    interpreter = Interpreter(model_content=MODEL, backend=backend, batch=4)
    for detail in interpreter.get_input_details() + interpreter.get_output_details():
        assert detail["shape"].tolist() == [4, 2, 3]
    x, y = sample(0, (4, 2, 3)), sample(1, (4, 2, 3))
    np.testing.assert_array_equal(run(interpreter, [x, y])[1], x - y)
    with pytest.raises(ValueError, match="must be the batch"):
        interpreter.resize_tensor_input(X, [3, 2, 3])


@every_backend
def test_interpreters_on_several_threads(backend):
    def work(seed):
        interpreter = allocated(backend)
        pairs = [(sample(seed + i), sample(i)) for i in range(20)]
        return all(np.array_equal(run(interpreter, pair)[1], pair[0] - pair[1]) for pair in pairs)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(100, 104)))


@every_backend
def test_an_output_may_be_an_input_or_a_constant_or_be_listed_twice(backend):
    builder = ModelBuilder()
    x, constant = builder.input(1, 2, 3), builder.constant([1, 2], "float32")
    negated = builder.op("NEG", [x])
    interpreter = Interpreter(model_content=builder.finish([x, constant, negated, negated]), backend=backend)
    for actual, expected in zip(
        run(interpreter, [sample(0)]), [sample(0), [1, 2], -sample(0), -sample(0)], strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


def test_arrays_need_not_be_contiguous_or_writable():
    strided = sample(0, (1, 3, 2)).transpose(0, 2, 1)
    repeated = np.broadcast_to(np.float32(1), (1, 2, 3))
    np.testing.assert_array_equal(run(allocated(), [strided, repeated])[1], strided - 1)


def test_only_inputs_outputs_and_constants_can_be_read():
    interpreter = allocated()
    np.testing.assert_array_equal(interpreter.get_tensor(DOUBLED), np.zeros((1, 2, 3), np.float32), strict=True)
    interpreter.invoke()
    assert interpreter.get_tensor(TWO).tolist() == [2]
    with pytest.raises(ValueError, match=r'tensor 3 \("t3"\) is fused away'):
        interpreter.get_tensor(POSITIVE)
    for index in (-1, 6, 2**70):
        with pytest.raises(ValueError, match="there is no tensor"):
            interpreter.get_tensor(index)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (X, np.zeros((1, 2, 3)), r'"t0".*takes float32 \[1, 2, 3\], but the array is float64'),
        (X, np.zeros((1, 3, 2), np.float32), r"the array is float32 \[1, 3, 2\]"),
        (X, np.zeros((2, 3), np.float32), r"the array is float32 \[2, 3\]"),
        (X, np.zeros((1, 2, 3), ">f4"), "the array is >f4"),
        (X, None, "the array is object"),
        (DOUBLED, sample(0), "is not an input"),
        (99, sample(0), "there is no tensor 99"),
    ],
)
def test_a_bad_array_is_refused_and_the_input_stays(index, value, message):
    interpreter = allocated()
    interpreter.set_tensor(X, sample(1))
    with pytest.raises(ValueError, match=message):
        interpreter.set_tensor(index, value)
    np.testing.assert_array_equal(interpreter.get_tensor(X), sample(1))


def test_a_bad_resize_can_be_mended():
    interpreter = allocated()
    for shape in ([1, -2, 3], [2**40, 2**40], [2**70]):
        with pytest.raises(ValueError, match=r"cannot resize|out of range"):
            interpreter.resize_tensor_input(X, shape)
    with pytest.raises(RuntimeError, match="is free"):
        interpreter.resize_tensor_input(X, [1, 2, 4], strict=True)
    interpreter.resize_tensor_input(X, [1, 2, 4])
    with pytest.raises(ValueError, match="SUB"):
        interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(Y, sample(0))
    interpreter.resize_tensor_input(X, [1, 2, 3])
    np.testing.assert_array_equal(run(interpreter, [sample(0), sample(1)])[1], sample(0) - sample(1))


@pytest.mark.parametrize("content", [b"", b"not a model at all", MODEL[: len(MODEL) // 2]], ids=len)
def test_a_bad_file_is_named(tmp_path, content):
    path = tmp_path / "bad.tflite"
    with pytest.raises(ValueError, match=r"bad\.tflite: No such file"):
        Interpreter(path)
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.tflite"):
        Interpreter(path)
    with pytest.raises(ValueError, match="the model in memory"):
        Interpreter(model_content=content)


def test_all_unsupported_ops_are_listed():
    with pytest.raises(ValueError, match=r"(?s)FirstOddOp.*SecondOddOp") as raised:
        Interpreter(model_content=unsupported_model())
    assert isinstance(raised.value, RuntimeError)


def test_a_name_that_is_not_utf8_is_escaped():
    interpreter = Interpreter(model_content=MODEL.replace(b"t0\0", b"t\xff\0"), backend="cpu")
    assert interpreter.get_input_details()[0]["name"] == r"t\xff"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "tpu"}, "the back ends are cuda, metal, vulkan, opencl"),
        ({"precision": "f8"}, "the precisions are f32, f32_f16"),
        ({"device": 77}, 'no device matches "77"'),
        ({"batch": 0}, "the batch is 0"),
        ({"model_path": "also.tflite"}, "either model_path or model_content"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        Interpreter(model_content=MODEL, **options)


def test_the_environment_sets_defaults_and_arguments_win(monkeypatch):
    monkeypatch.setenv("LITEFUSE_BACKEND", "cpu")
    assert Interpreter(model_content=MODEL).backend == "cpu"
    for variable, option, good in [
        ("BACKEND", "backend", "cpu"),
        ("DEVICE", "device", 0),
        ("PRECISION", "precision", "f32"),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(f"LITEFUSE_{variable}", "nonsense")
            with pytest.raises(ValueError, match="nonsense"):
                Interpreter(model_content=MODEL)
            assert Interpreter(model_content=MODEL, **{option: good}).device == "CPU reference"
