"""Each program here runs with LiteRT's interpreter module and with litefuse's, and must observe the same."""

import inspect
import warnings

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from interface_support import counter_model, difference_model, real_models, sample, samples_for
from litefuse import interpreter as ours
from model_builder import ModelBuilder, record, run

MODEL = difference_model()
X, Y, DIFFERENCE, POSITIVE, TWO, DOUBLED = range(6)
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def load(lite, content=MODEL, **options):
    kernels = lite.OpResolverType.BUILTIN_REF
    return lite.Interpreter(model_content=content, experimental_op_resolver_type=kernels, num_threads=2, **options)


def raised(function, *arguments, **named):
    """The first of these types that an `except` would match."""
    try:
        function(*arguments, **named)
    except Exception as error:
        return next(kind for kind in (RuntimeError, ValueError, TypeError, OSError) if isinstance(error, kind))
    raise AssertionError(f"{function} took {arguments} {named}")


def assert_equal(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_equal(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_equal(*pair)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected


@pytest.fixture(autouse=True)
def on_the_reference(monkeypatch):
    monkeypatch.setenv("LITEFUSE_BACKEND", "cpu")


@program
def details_follow_a_resize(lite):
    interpreter = load(lite)
    yield interpreter.get_tensor_details(), interpreter.num_subgraphs(), interpreter.get_tensor(TWO)
    for index in (X, Y):
        interpreter.resize_tensor_input(index, np.array([1.0, 5, 3]))
    yield run(interpreter, [sample(0, (1, 5, 3)), sample(1, (1, 5, 3))])
    yield interpreter.get_tensor_details(), interpreter.get_input_details(), interpreter.get_output_details()


@program
def signature_runner(lite):
    interpreter = load(lite)
    runner = interpreter.get_signature_runner()
    yield interpreter.get_signature_list()
    for rows in (2, 4, 2):
        yield runner(x=sample(0, (1, rows, 3)), y=sample(rows, (1, rows, 3)))
        yield runner.get_input_details(), runner.get_output_details(), interpreter.get_tensor(DOUBLED)
    yield raised(runner, x=sample(0)), raised(runner, x=sample(0), z=sample(0))
    yield raised(runner, x=sample(0), y=np.zeros((1, 2, 3))), raised(runner, x=sample(0), y=sample(0, (1, 2, 4)))
    yield raised(interpreter.get_signature_runner, "other")
    yield raised(load(lite, difference_model(signature=False)).get_signature_runner)


@program
def signatures_share_their_state(lite):
    interpreter = load(lite, counter_model())
    add, double = map(interpreter.get_signature_runner, ["add", "double"])
    yield interpreter.get_signature_list(), raised(interpreter.get_signature_runner)
    yield double(), add(x=np.float32([1, 2])), add(x=np.float32([3, 4])), double()
    interpreter.reset_all_variables()
    yield double(), interpreter.get_tensor(double.get_output_details()["y"]["index"], 1)
    yield [
        (d["name"], d["dtype"]) for i in range(interpreter.num_subgraphs()) for d in interpreter.get_tensor_details(i)
    ]


@program
def views(lite):
    interpreter = load(lite)
    x, result = interpreter.tensor(X), interpreter.tensor(DIFFERENCE)
    yield raised(x), raised(interpreter.tensor(99))
    interpreter.allocate_tensors()
    interpreter.set_tensor(Y, sample(1))
    for seed in range(3):
        x()[0] = sample(seed)[0]
        x()[0, 0, 0] += 1
        interpreter.invoke()
        yield result().copy()
    held = x()[0, 1:]
    interpreter.set_tensor(X, sample(5))
    yield held.copy(), raised(interpreter.invoke), raised(interpreter.allocate_tensors)
    yield raised(interpreter.resize_tensor_input, X, [1, 1, 3])
    held[:] = 7
    yield interpreter.get_tensor(X)
    del held
    interpreter.invoke()
    yield result().copy(), interpreter.tensor(TWO)().copy()


@program
def preserved_tensors(lite):
    interpreter = load(lite, experimental_preserve_all_tensors=True)
    run(interpreter, [sample(0), sample(1)])
    yield [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_tensor_details()]


@program
def variable_tensors(lite):
    builder = ModelBuilder()
    state = builder.tensor((2,), isVariable=True)
    interpreter = load(lite, builder.finish(builder.op("ADD", [builder.input(2), state], shape=(2,))))
    yield run(interpreter, [np.float32([1, 2])])
    interpreter.set_tensor(state, np.float32([5, 6]))
    yield run(interpreter, [np.float32([1, 2])])
    interpreter.tensor(state)()[1] = 9
    yield run(interpreter, [np.float32([1, 2])]), interpreter.get_tensor(state)
    interpreter.tensor(state)()[0] = 3
    interpreter.reset_all_variables()
    yield interpreter.get_tensor(state), run(interpreter, [np.float32([1, 2])])


@program
def quantized_layer(lite):
    builder = ModelBuilder()
    x = builder.input(1, 4, 4, 3, dtype="int8")
    weights, bias = builder.quantized(5, 1, 1, 3, axis=0), builder.ints([9, -9, 0, 50, 1])
    y = builder.op("CONV_2D", [x, weights, bias], "Conv2D", strideW=1, strideH=1, dtype="int8", shape=(1, 4, 4, 5))
    for index, scale in ((x, 0.1), (y, 0.05)):
        builder.graph.tensors[index].quantization = record("QuantizationParameters", scale=[scale], zeroPoint=[-3])
    for compress in (False, True):
        interpreter = load(lite, builder.finish(y), experimental_compress_quantization_zero_points=compress)
        yield interpreter.get_tensor_details(), interpreter.experimental_compress_quantization_zero_points
        yield run(interpreter, [sample(0, (1, 4, 4, 3)).astype(np.int8)])


@program
def mistakes(lite):
    yield raised(lite.Interpreter), raised(lite.Interpreter, "a.tflite", MODEL), raised(lite.Interpreter, "/no/file")
    yield raised(lite.Interpreter, None, b"not a model"), raised(lite.Interpreter, None, MODEL, None, 0)
    yield raised(lite.Interpreter, None, MODEL, None, 1.5), raised(lite.Interpreter, None, MODEL, None, 1, 7)
    interpreter = load(lite)
    yield raised(interpreter.invoke), raised(interpreter.get_tensor, X), raised(interpreter.set_tensor, X, sample(0))
    interpreter.allocate_tensors()
    yield [raised(interpreter.get_tensor, *arguments) for arguments in [(-1,), (99,), (X, 1), ("x",)]]
    yield [raised(interpreter.set_tensor, X, value) for value in [np.zeros((1, 2, 3)), sample(0)[0], None]]
    yield raised(interpreter.get_tensor_details, 1)
    for arguments in [(99, [1]), (X, [[1, 2, 3]]), (X, [1, 2, 4], True), (X, [1, 2], True), (X, [1, -2, 3])]:
        yield raised(interpreter.resize_tensor_input, *arguments)
    interpreter.resize_tensor_input(X, [1, 2, 4])
    yield raised(interpreter.invoke), raised(interpreter.allocate_tensors)


@pytest.mark.parametrize("function", PROGRAMS)
def test_only_the_import_differs(function):
    for actual, expected in zip(function(ours), function(litert), strict=True):
        assert_equal(actual, expected)


@pytest.mark.parametrize("path", real_models())
def test_real_models_have_equal_details(path):
    mine, theirs = (lite.Interpreter(str(path)) for lite in (ours, litert))
    assert_equal(mine.get_signature_list(), theirs.get_signature_list())
    for subgraph in range(theirs.num_subgraphs()):
        assert_equal(mine.get_tensor_details(subgraph), theirs.get_tensor_details(subgraph))
    inputs = samples_for(theirs)
    for interpreter in (mine, theirs):
        run(interpreter, inputs)
    assert_equal(mine.get_output_details(), theirs.get_output_details())


@pytest.mark.parametrize("name", ["Interpreter", "SignatureRunner"])
def test_the_whole_public_surface_is_there(name):
    for member, theirs in vars(getattr(litert, name)).items():
        if member.startswith("_") and member != "__init__":
            continue
        mine = getattr(getattr(ours, name), member)
        if callable(theirs):
            expected = list(inspect.signature(theirs).parameters)
            assert list(inspect.signature(mine).parameters)[: len(expected)] == expected


def test_reset_state_restores_resource_variables():
    interpreter = load(ours, counter_model())
    add = interpreter.get_signature_runner("add")
    assert add(x=np.float32([1, 2]))["y"].tolist() == [11, 22]
    interpreter.reset_state()
    assert add(x=np.float32([3, 3]))["y"].tolist() == [13, 23]


@pytest.mark.parametrize("kept", [POSITIVE, "t3"])
def test_keep_tensors(kept):
    interpreter = load(ours, keep_tensors=[kept])
    run(interpreter, [sample(0), sample(1)])
    np.testing.assert_array_equal(interpreter.get_tensor(POSITIVE), np.maximum(sample(0) - sample(1), 0))
    assert [raised(load, ours, keep_tensors=[bad]) for bad in (99, "t99", 1.5)] == [ValueError, ValueError, TypeError]


def test_delegates_as_arguments():
    import litefuse

    assert raised(ours.load_delegate, "/no/library.so") is OSError
    own = ours.load_delegate(litefuse.delegate_path(), {"batch": 3})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert load(ours, experimental_delegates=[own]).get_input_details()[0]["shape"][0] == 3
    with pytest.warns(UserWarning, match="runs the whole model itself"):
        load(ours, experimental_delegates=[object()])
