"""litefuse as an external delegate in stock LiteRT."""

import litefuse
import numpy as np
import pytest
import structure_models
import test_types
import test_weights
import type_cases
from ai_edge_litert import interpreter as litert
from interface_support import counter_model, difference_model, every_backend, real_models, sample, samples_for
from lowering_cases import CASES, build
from model_builder import ModelBuilder, assert_same, litert_interpreter, run

HOSTS_OWN = "the host keeps state, control flow and sizes that depend on data"


def delegated(content, backend="cpu", kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES", **options):
    delegate = litert.load_delegate(litefuse.delegate_path(), {"backend": backend, **options})
    return litert.Interpreter(None, content, [delegate], None, litert.OpResolverType[kernels])


def partitions(interpreter):
    return [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]


def wholly_delegated(content, capfd):
    interpreter = delegated(content)
    left = [line for line in capfd.readouterr().err.splitlines() if line.startswith("  ")]
    assert all(HOSTS_OWN in line for line in left), left
    assert left or len(partitions(interpreter)) == 1
    return interpreter


@pytest.mark.parametrize("name", CASES)
def test_op_is_claimed_and_equals_litert(name, capfd):
    builder, content = build(name)
    inputs = builder.sample()
    assert_same(run(wholly_delegated(content, capfd), inputs), run(litert_interpreter(content), inputs))


@pytest.mark.parametrize(("name", "kind"), test_types.CASES)
def test_each_type_is_claimed_and_equals_the_interpreter(name, kind, capfd):
    builder = type_cases.build(name, kind)
    content, inputs = builder.finish(), builder.values
    expected = run(litefuse.Interpreter(model_content=content, backend="cpu"), inputs)
    for pair in zip(run(wholly_delegated(content, capfd), inputs), expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("path", real_models())
def test_real_models_equal_the_interpreter(path):
    content = path.read_bytes()
    interpreter, direct = delegated(content, kernels="BUILTIN_REF"), litefuse.Interpreter(path, backend="cpu")
    assert partitions(interpreter)
    inputs = samples_for(direct)
    for actual, expected in zip(run(interpreter, inputs), run(direct, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


@every_backend
def test_resized_inputs(backend):
    interpreter = delegated(difference_model(), backend, "AUTO", precision="f32_f16")
    for rows in (2, 5, 2):
        x, y = sample(rows, (1, rows, 3)), sample(0, (1, rows, 3))
        for index in (0, 1):
            interpreter.resize_tensor_input(index, x.shape)
        assert_same(run(interpreter, [x, y]), [np.maximum(x - y, 0) * 2, x - y])


def test_an_unsupported_op_stays_with_the_host_and_weights_stay_constant(capfd):
    builder = ModelBuilder()
    x = builder.op("TANH", [builder.input(7, 9)], shape=(7, 9))
    weights = builder.op("DEQUANTIZE", [builder.weights(4, 9, dtype="float16")], shape=(4, 9))
    shown = builder.op("DEQUANTIZE", [builder.weights(4, dtype="float16")], shape=(4,))
    narrowed = builder.op("CAST", [builder.op("CAST", [x], dtype="float64", shape=(7, 9))], shape=(7, 9))
    content = builder.finish([builder.op("FULLY_CONNECTED", [narrowed, weights, shown], "FullyConnected"), shown])
    inputs, interpreter = builder.sample(), delegated(content)
    assert "LiteRT keeps 2 of 6 ops:\n  2 CAST" in capfd.readouterr().err
    assert len(partitions(interpreter)) == 2
    assert_same(run(interpreter, inputs), run(litert_interpreter(content), inputs))


def test_sizes_that_depend_on_data(capfd):
    """An axis that is an input shows only in lowering. The ops after it see another shape in each run."""
    builder = ModelBuilder()
    x, axis = builder.input(2, 3), builder.input(dtype="int32")
    total = builder.op("SUM", [builder.op("NEG", [x], shape=(2, 3)), axis], "Reducer", shape=(3,))
    interpreter = delegated(builder.finish(builder.op("ABS", [total])))
    assert "LiteRT keeps 1 of 3 ops:\n  1 SUM" in capfd.readouterr().err
    for along in (0, 1, 0):
        assert_same(run(interpreter, [sample(0)[0], np.array(along, np.int32)]), [abs(sample(0)[0].sum(along))])


def test_a_composite_is_claimed_unless_its_tensors_are_alike(capfd):
    b = structure_models.Builder()
    x, y = b.input(2, 4), b.input(2, 4)

    def scaled(scale, unused, x):
        return [b.same("MUL", b.composite([x], lambda x: b.same("TANH", x))[0], scale), b.same("NEG", scale)]

    claimed = b.composite([b.weights(4), b.ints([1]), b.same("ABS", x)], scaled)
    interpreter, inputs = delegated(content := b.finish(claimed)), b.sample()
    assert capfd.readouterr().err == "" and len(partitions(interpreter)) == 1
    assert_same(run(interpreter, inputs), run(litert_interpreter(content), inputs))
    interpreter = delegated(content := b.finish(b.composite([claimed[0], y], lambda x, y: b.same("SUB", y, x))))
    assert "1 STABLEHLO_COMPOSITE: its tensors cannot be told apart" in capfd.readouterr().err
    assert_same(run(interpreter, inputs), run(litert_interpreter(content), inputs))


def test_blockwise_weights_are_claimed(capfd):
    content, inputs, expected = test_weights.float_ops((8, 64), 4, "blocks", dequantize=False)
    test_weights.assert_near(run(wholly_delegated(content, capfd), inputs), expected, 1e-5)


def test_state_stays_with_the_host():
    interpreter = delegated(counter_model())
    add, double = map(interpreter.get_signature_runner, ["add", "double"])
    assert partitions(interpreter)
    assert [add(x=np.float32([1, 2]))["y"].tolist() for _ in range(2)] == [[11, 22], [12, 24]]
    assert double()["y"].tolist() == [24, 48]


def test_a_failure_in_a_run_is_reported():
    builder = ModelBuilder()
    gathered = builder.op("GATHER", [builder.weights(3), builder.input(1, dtype="int32")], "Gather")
    with pytest.raises(RuntimeError, match=r"litefuse: .*GATHER"):
        run(delegated(builder.finish(gathered)), [np.int32([3])])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "red"}, "the options are backend, device"),
        ({"precision": "f8"}, "the precisions are"),
        ({"tune_seconds": "soon"}, "not a valid number"),
        ({"batch": 2}, "takes no batch"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        delegated(difference_model(), **options)
