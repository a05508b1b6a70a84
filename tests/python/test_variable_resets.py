"""Variable tensors are reset when LiteRT resets them, and at no other time."""

import litefuse
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from interface_support import every_backend, running_sum
from model_builder import litert_interpreter
from structure_models import Builder


def ones(steps):
    return np.ones((1, steps, 1), np.float32)


def two_signatures():
    """Each has a running sum of its own."""
    b = Builder()

    def add_signature(key):
        x = b.input(1, 2, 1)
        b.graph.tensors[x].shapeSignature = [1, -1, 1]
        b.signature(key, {"x": x}, {"y": b.same("ABS", running_sum(b, x))})

    add_signature("first")
    with b.subgraph():
        add_signature("second")
    return b.finish()


def invoke(interpreter, *lengths):
    """Resizes to each length in turn, runs at the last, and gives the sum after the first step."""
    for steps in lengths:
        interpreter.resize_tensor_input(0, [1, steps, 1])
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, ones(interpreter.get_input_details()[0]["shape"][1]))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).flat[0]


def resizes(interpreter):
    return [invoke(interpreter, *lengths) for lengths in ([], [], [2], [3], [3], [2], [5, 2], [])]


def signature_runners(interpreter):
    runners = {key[0]: interpreter.get_signature_runner(key) for key in ("first", "second")}
    calls = [("f", 2), ("f", 2), ("s", 2), ("f", 3), ("s", 2), ("s", 3), ("f", 3), ("s", 3)]
    return [runners[key](x=ones(steps))["y"].flat[0] for key, steps in calls]


@every_backend
@pytest.mark.parametrize(
    ("program", "expected"), [(resizes, [1, 3, 5, 1, 4, 1, 1, 3]), (signature_runners, [1, 3, 1, 1, 3, 1, 4, 4])]
)
def test_a_resize_resets_its_own_signature(program, expected, backend):
    assert program(litert_interpreter(two_signatures())) == expected
    assert program(litefuse.Interpreter(model_content=two_signatures(), backend=backend)) == expected


def test_through_the_delegate():
    delegate = litert.load_delegate(litefuse.delegate_path(), {"backend": "cpu"})
    interpreter = litert.Interpreter(model_content=two_signatures(), experimental_delegates=[delegate])
    assert resizes(interpreter) == resizes(litert_interpreter(two_signatures()))
    assert "DELEGATE" in [op["op_name"] for op in interpreter._get_ops_details()]


def test_a_plain_call_resets_when_it_resizes():
    interpreter = litefuse.Interpreter(model_content=two_signatures(), backend="cpu")
    assert [interpreter(ones(steps))["y"].flat[0] for steps in (2, 2, 3, 3)] == [1, 3, 1, 4]


def test_a_program_can_carry_the_state_over_a_resize():
    builder = Builder()
    content = builder.finish(running_sum(builder, builder.input(1, 2, 1)))
    variables = [index for index, tensor in enumerate(builder.graph.tensors) if tensor.isVariable]
    interpreter = litefuse.Interpreter(model_content=content, backend="cpu")
    assert invoke(interpreter) == 1
    state = {index: interpreter.get_tensor(index) for index in variables}
    interpreter.resize_tensor_input(0, [1, 3, 1])
    interpreter.allocate_tensors()
    for index, value in state.items():
        interpreter.set_tensor(index, value)
    assert invoke(interpreter) == 3


def nested(b, x, kinds, on_host):
    """A running sum within these ops, the outermost first. The host takes a condition that depends on `x`."""
    if not kinds:
        return running_sum(b, x)

    def inner(value):
        return nested(b, value, kinds[1:], on_host)

    def number(value):
        if not on_host:
            return b.constant(np.float32([value]))
        one = b.op("REDUCE_MAX", [x, b.ints([0, 1, 2])], "Reducer")
        return b.op("MUL", [one, b.constant(np.float32([value]))], shape=(1,))

    def less(left, right):
        return b.op("LESS", [left, right], dtype="bool", shape=(1,))

    if kinds[0] == "composite":
        return b.composite([x], inner)[0]
    if kinds[0] == "if":
        return b.branch(less(number(0), number(1)), [x], inner, lambda value: b.same("NEG", value))[0]
    return b.loop(
        [number(0), x, x],
        lambda count, *_: less(count, b.constant(np.float32([3]))),
        lambda count, value, _: [b.same("ADD", count, b.constant(np.float32([1]))), b.same("ABS", value), inner(value)],
    )[2]


@every_backend
@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize(("kinds", "expected"), [("if", 1), ("composite", 1), ("while", 5), ("while if", 1)])
def test_a_called_subgraph_is_reset_when_its_caller_begins(kinds, expected, on_host, backend):
    builder = Builder()
    content = builder.finish(nested(builder, builder.input(1, 2, 1), kinds.split(), on_host))
    for interpreter in litert_interpreter(content), litefuse.Interpreter(model_content=content, backend=backend):
        assert [invoke(interpreter) for _ in range(3)] == [expected] * 3
