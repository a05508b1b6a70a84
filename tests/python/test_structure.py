"""Holds control flow, state and sizes that depend on data against LiteRT."""

import re

import litefuse
import numpy as np
import pytest
from interface_support import command, every_backend
from model_builder import as_batch, assert_same, litert_interpreter, run
from structure_models import CASES, FOLDED, STATEFUL, STEPPED, Builder, build, count, inputs_for


def load(content, backend="cpu", **options):
    return litefuse.Interpreter(model_content=content, backend=backend, **options)


@every_backend
@pytest.mark.parametrize("name", CASES)
def test_runs_equal_litert(name, backend):
    b, content = build(name)
    ours, theirs = load(content, backend), litert_interpreter(content)
    for number in (1, 0, 2, 1) if backend != "cpu" else (3, 0, 1, 5, 3, 2, 5):
        inputs = inputs_for(b, number)
        if name == "reshape":  # LiteRT keeps the shape of its first run.
            theirs = litert_interpreter(content)
        assert_same(run(ours, inputs), run(theirs, inputs))


@pytest.mark.parametrize("name", FOLDED | STEPPED)
def test_batch_equals_separate_runs(name):
    b, content = build(name)
    items = [inputs_for(b, number) for number in (2, 0, 3)]
    expected = as_batch([run(litert_interpreter(content), item) for item in items])
    assert_same(run(load(content, batch=3), as_batch(items)), expected)


@every_backend
def test_where_may_find_nothing(backend):
    b, content = build("where")
    assert [result.shape for result in run(load(content, backend), inputs_for(b, 9))] == [(0, 2), (0,)]


def test_batch_of_items_whose_sizes_differ_is_an_error():
    b, content = build("tile")
    with pytest.raises(RuntimeError, match=r"is \[8, 6\] for item 0 but \[12, 6\] for item 1"):
        run(load(content, batch=2), as_batch([inputs_for(b, 1), inputs_for(b, 2)]))


def test_batch_is_refused_with_state():
    with pytest.raises(ValueError, match="keeps state from one run to the next"):
        load(build("delay_line")[1], batch=2).allocate_tensors()


@pytest.mark.parametrize("name", [*FOLDED, "branches", "delay_line", "tile", "where", "sequence"])
def test_inspect_says_what_the_host_does(name, tmp_path):
    (tmp_path / "model.tflite").write_bytes(build(name)[1])
    result = command("inspect", tmp_path / "model.tflite", "--target", "h100")
    ops = {"branches": "IF", "delay_line": "CALL_ONCE", "tile": "TILE", "where": "WHERE", "sequence": "WHILE"}
    expected = ops.get(name, "nothing")
    assert re.findall(r"^On the host: (\w+)", result.stdout, re.MULTILINE) == [expected], result.stderr


@every_backend
@pytest.mark.parametrize("name", STATEFUL)
def test_state_follows_litert_through_a_stream(name, backend):
    b, content = build(name)
    ours, theirs = load(content, backend), litert_interpreter(content)
    for step in range(1000 if backend == "cpu" else 100):
        inputs = inputs_for(b, step % 3)
        assert_same(run(ours, inputs), run(theirs, inputs))


@every_backend
def test_signatures_share_variables_whose_shapes_change(backend):
    b = Builder()
    b.initialize(seen=np.zeros(1, np.float32))
    x = b.input(2)
    seen = b.op("CONCATENATION", [b.op("READ_VARIABLE", [b.handle("seen")]), x], "Concatenation")
    b.assign(b.handle("seen"), seen)
    b.signature("append", {"x": x}, {"seen": seen})
    with b.subgraph():
        x = b.input(1)
        b.signature("scale", {"x": x}, {"scaled": b.same("MUL", b.op("READ_VARIABLE", [b.handle("seen")]), x)})
    content = b.finish()
    interpreters = load(content, backend), litert_interpreter(content)
    runners = [{key: each.get_signature_runner(key) for key in ("append", "scale")} for each in interpreters]
    for key, size in [("append", 2), ("scale", 1), ("append", 2), ("scale", 1)]:
        x = b.random.uniform(-1, 1, size).astype(np.float32)
        assert_same(*(each[key](x=x).values() for each in runners))


@every_backend
def test_failed_run_leaves_the_state(backend):
    b = Builder()
    n = count(b)
    b.initialize(total=np.int32(0))
    total = b.same("ADD", n, b.op("READ_VARIABLE", [b.handle("total")], dtype="int32"))
    b.assign(b.handle("total"), total)
    interpreter = load(b.finish([total, b.op("GATHER", [b.weights(5), n], "Gather")]), backend)
    totals = []
    for number in (9, 1, 2, 9, 9, 3):
        try:
            totals.append(run(interpreter, [np.array(number, np.int32)])[0])
        except RuntimeError as error:
            totals.append("out of range" in str(error) and None)
    assert totals == [None, 1, 3, None, None, 6]


@every_backend
def test_output_that_is_an_input_outlasts_the_next_input(backend):
    b, content = build("swapping_loop")
    interpreter, inputs = load(content, backend), inputs_for(b, 0)
    run(interpreter, inputs)
    interpreter.set_tensor(b.graph.inputs[1], inputs[1] + 1)
    np.testing.assert_array_equal(interpreter.get_tensor(b.graph.outputs[0]), inputs[1])


def test_variable_that_was_never_assigned_is_an_error():
    b = Builder()
    content = b.finish(b.same("ADD", b.input(2), b.op("READ_VARIABLE", [b.handle("lost")], shape=(2,))))
    with pytest.raises(RuntimeError, match='variable "lost" is read before it has been assigned'):
        run(load(content), b.sample())


def test_bad_run_time_argument_is_an_error_and_the_next_run_works():
    b, content = build("slice")
    interpreter = load(content)
    with pytest.raises(RuntimeError, match=r"SLICE \(op 2"):
        run(interpreter, inputs_for(b, 7))
    assert run(interpreter, inputs_for(b, 6))[0].shape == (2, 6)


def test_item_beyond_a_list_is_an_error():
    b, content = build("sequence")
    with pytest.raises(RuntimeError, match=r"CONCATENATION.*an index is out of range"):
        run(load(content), inputs_for(b, 6))


def test_counted_loop_compiles_no_condition_and_keeps_an_early_fault(tmp_path):
    b = Builder()

    def body(i, x, indices):
        index = b.op("GATHER", [indices, i], "Gather", dtype="int32")
        return [b.next(i), b.same("ADD", x, b.op("GATHER", [x, index], "Gather")), indices]

    start = [b.ints(0), b.input(3), b.input(300, dtype="int32")]
    content = b.finish(b.loop(start, lambda i, *_: b.less(i, b.ints(300)), body)[1:2])
    (tmp_path / "model.tflite").write_bytes(content)
    assert command("inspect", tmp_path / "model.tflite", "--target", "h100").stdout.count("On the device") == 1
    interpreter, x, indices = load(content), np.array([0, 1, 2], np.float32), np.zeros(300, np.int32)
    with pytest.raises(RuntimeError, match="an index is out of range"):
        run(interpreter, [x, np.where(np.arange(300) == 7, 3, indices)])
    assert_same(run(interpreter, [x, indices]), [x])


def endless_loop():
    b = Builder()
    return b.finish(b.loop([b.input(dtype="bool")], lambda going: going, lambda going: going))


def test_endless_loop_meets_the_limit():
    with pytest.raises(RuntimeError, match=r"WHILE \(op 0.*limit of 1000000 iterations"):
        run(load(endless_loop()), [np.array(True)])


def nest(b, x, depth, width=1):
    """A chain of composites, each of which calls the next `width` times."""
    callee = b.function([x], lambda x: b.same("NEG", x))

    def calls(x):
        for _ in range(width):
            (x,) = b.composite([x], lambda x: x)
            b.graph.operators[-1].builtinOptions2.decompositionSubgraphIndex = callee
        return x

    for _ in range(depth - 1):
        callee = b.function([x], calls)
    return calls(x)


def test_nesting_has_a_limit():
    b = Builder()
    content, inputs = b.finish(nest(b, b.input(2), 32)), b.sample()
    assert_same(run(load(content), inputs), [-inputs[0]])
    b = Builder()
    with pytest.raises(ValueError, match="limit of 32 deep"):
        load(b.finish(nest(b, b.input(2), 33)))


def test_calls_that_multiply_meet_a_limit():
    b = Builder()
    with pytest.raises(ValueError, match="limit of 250000 ops"):
        load(b.finish(nest(b, b.input(2), 30, width=2))).allocate_tensors()


def loop_op(b):
    return next(op for op in b.graph.operators if hasattr(op.builtinOptions, "bodySubgraphIndex"))


DAMAGE = [
    (lambda b: loop_op(b).builtinOptions, "bodySubgraphIndex", 9, "WHILE of subgraph 9, which the model lacks"),
    (lambda b: loop_op(b).builtinOptions, "bodySubgraphIndex", -1, "which the model lacks"),
    (lambda b: loop_op(b).builtinOptions, "condSubgraphIndex", 2, "whose condition has not one output"),
    (loop_op, "inputs", [0, 0], "with 2 inputs and 4 outputs in place of 4 and 4"),
    (loop_op, "inputs", [0, 0, 0, 0], "is declared as float32, but is given int32"),
    (loop_op, "inputs", [0, 0, -1, 0], "with an input left out"),
    (lambda b: b.model.subgraphs[1], "outputs", [0], "its condition must be a single bool"),
    (lambda b: b.model.subgraphs[2].operators[0], "outputs", [0], "already has a value"),
]


@pytest.mark.parametrize(("part", "field", "value", "message"), DAMAGE, ids=[row[3] for row in DAMAGE])
def test_damage_is_named(part, field, value, message):
    b, _ = build("counted_loop")
    setattr(part(b), field, value)
    with pytest.raises(ValueError, match=re.escape(message)):
        load(b.finish()).allocate_tensors()


def test_recursion_is_refused():
    b = Builder()
    outputs = b.composite([b.input(2)], lambda x: x)
    b.graph.operators[-1].builtinOptions2.decompositionSubgraphIndex = 0
    with pytest.raises(ValueError, match="subgraph 0 calls itself"):
        load(b.finish(outputs))


def test_unsupported_op_in_a_subgraph_is_listed():
    b = Builder()
    with pytest.raises(ValueError, match=re.escape("Odd as a custom op (op 0 of subgraph 1)")):
        load(b.finish(b.composite([b.input(2)], lambda x: b.op("Odd", [x], custom=b""))))
