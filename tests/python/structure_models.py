"""Models with subgraphs, variables and ops whose sizes depend on data."""

import contextlib

import numpy as np
from model_builder import ModelBuilder, record, schema


class Builder(ModelBuilder):
    """Adds subgraphs, signatures and variables."""

    @contextlib.contextmanager
    def subgraph(self):
        """Builds into a new subgraph, and gives its index."""
        outer, self.graph = self.graph, record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)
        yield len(self.model.subgraphs) - 1
        self.graph = outer

    def like(self, tensor):
        kind = next(name for name, code in vars(schema.TensorType).items() if code == tensor.type)
        return self.handle_tensor() if kind == "RESOURCE" else self.tensor(tensor.shape, kind.lower())

    def function(self, arguments, body):
        """A subgraph that gives `body(*parameters)`, for parameters like these tensors of the present one."""
        outer = self.graph
        with self.subgraph() as index:
            self.graph.inputs = [self.like(outer.tensors[argument]) for argument in arguments]
            self.graph.outputs = np.ravel(body(*self.graph.inputs)).astype(int).tolist()
        return index

    def call(self, name, inputs, callee, options, **fields):
        """An op whose results are like the outputs of subgraph `callee`."""
        self.op(name, inputs, options, **fields)
        called = self.model.subgraphs[callee]
        self.graph.operators[-1].outputs = [self.like(called.tensors[output]) for output in called.outputs]
        return self.graph.operators[-1].outputs

    def branch(self, condition, arguments, then, otherwise):
        first, second = self.function(arguments, then), self.function(arguments, otherwise)
        return self.call("IF", [condition, *arguments], first, "If", thenSubgraphIndex=first, elseSubgraphIndex=second)

    def loop(self, arguments, condition, body):
        test, step = self.function(arguments, condition), self.function(arguments, body)
        return self.call("WHILE", arguments, step, "While", condSubgraphIndex=test, bodySubgraphIndex=step)

    def composite(self, arguments, body):
        callee = self.function(arguments, body)
        outputs = self.call("STABLEHLO_COMPOSITE", arguments, callee, None)
        op = self.graph.operators[-1]
        op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        op.builtinOptions2 = record(
            "StableHLOCompositeOptions", name="test.op", decompositionSubgraphIndex=callee, compositeAttributes=[]
        )
        return outputs

    def handle_tensor(self):
        index = self.tensor()
        self.graph.tensors[index].type = schema.TensorType.RESOURCE
        return index

    def handle(self, name):
        result = self.op("VAR_HANDLE", [], "VarHandle", container="", sharedName=name)
        self.graph.tensors[result].type = schema.TensorType.RESOURCE
        return result

    def statement(self, name, inputs, options=None, **fields):
        self.op(name, inputs, options, **fields)
        self.graph.operators[-1].outputs = []

    def assign(self, handle, value):
        self.statement("ASSIGN_VARIABLE", [handle, value])

    def initialize(self, **values):
        with self.subgraph() as index:
            for name, value in values.items():
                self.assign(self.handle(name), self.constant(value))
        self.statement("CALL_ONCE", [], "CallOnce", initSubgraphIndex=index)

    def signature(self, key, inputs, outputs):
        self.graph.outputs = list(outputs.values())
        sides = [[record("TensorMap", name=n, tensorIndex=i) for n, i in side.items()] for side in (inputs, outputs)]
        index = self.model.subgraphs.index(self.graph)
        definition = record("SignatureDef", signatureKey=key, subgraphIndex=index, inputs=sides[0], outputs=sides[1])
        self.model.signatureDefs = [*(self.model.signatureDefs or []), definition]

    def same(self, name, x, *others):
        """An op whose result is declared like its first input."""
        result = self.op(name, [x, *others])
        self.graph.tensors[result].type, self.graph.tensors[result].shape = (
            self.graph.tensors[x].type,
            self.graph.tensors[x].shape,
        )
        return result

    def less(self, x, y):
        return self.op("LESS", [x, y], dtype="bool")

    def next(self, counter):
        return self.same("ADD", counter, self.ints(1))

    def vector(self, *scalars):
        return self.op("PACK", list(scalars), "Pack", valuesCount=len(scalars), dtype="int32", shape=[len(scalars)])

    def number(self, value):
        return self.constant(value, "float32")


def recurrence(b, iterations):
    """x = tanh(x @ w), with w passed through the loop. `iterations` is a tensor."""
    x = b.input(2, 5)

    def body(i, n, x, w):
        return [
            b.next(i),
            n,
            b.same("TANH", b.op("FULLY_CONNECTED", [x, w, -1], "FullyConnected", shape=(2, 5))),
            w,
        ]

    counter, _, result, _ = b.loop([b.ints(0), iterations, x, b.weights(5, 5)], lambda i, n, *_: b.less(i, n), body)
    return [result, counter]


def count(b):
    """The first input of a case, which tests set to small numbers."""
    return b.input(dtype="int32")


def branches(b):
    n, x = count(b), b.input(3, 4)
    scaled = b.same("MUL", x, b.number(1.5))
    (result,) = b.branch(b.less(n, b.ints(2)), [scaled], lambda x: b.same("EXP", x), lambda x: x)
    return [b.same("ADD", result, scaled)]


def constant_branch(b):
    n, x = count(b), b.input(3, 4)
    return [
        *b.branch(b.less(b.ints(3), b.ints(2)), [x], lambda x: b.same("EXP", x), lambda x: b.same("NEG", x)),
        b.next(n),
    ]


def branches_of_two_shapes(b):
    n, x = count(b), b.input(2, 3)

    def twice(x):
        return b.op("CONCATENATION", [x, x], "Concatenation", axis=0, shape=(4, 3))

    return [b.same("ABS", b.branch(b.less(n, b.ints(2)), [x], twice, lambda x: b.same("NEG", x))[0])]


def nested_loops(b):
    """A loop of known length within one of unknown length, around a branch."""

    def inner(j, x):
        is_small = b.less(b.op("SUM", [x, b.ints([0])], "Reducer"), b.number(0.5))
        (y,) = b.branch(
            is_small, [x], lambda x: b.same("ADD", x, b.number(0.75)), lambda x: b.same("MUL", x, b.number(-0.5))
        )
        return [b.next(j), y]

    def outer(i, n, x):
        return [b.next(i), n, b.loop([b.ints(0), x], lambda j, _: b.less(j, b.ints(3)), inner)[1]]

    return b.loop([b.ints(0), count(b), b.input(6)], lambda i, n, _: b.less(i, n), outer)[2:]


def swapping_loop(b):
    """Fibonacci's rule: one result of the body is another of its inputs."""
    start = [b.ints(0), count(b), b.input(4), b.input(4)]
    return b.loop(start, lambda i, n, *_: b.less(i, n), lambda i, n, x, y: [b.next(i), n, y, b.same("ADD", x, y)])[2:]


def growing_loop(b):
    def body(i, n, rows, row):
        grown = b.op("CONCATENATION", [rows, row], "Concatenation", axis=0, shape=(1, 3))
        return [b.next(i), n, grown, b.same("MUL", row, b.number(2))]

    n, x = count(b), b.input(1, 3)
    return b.loop([b.ints(0), n, x, b.same("NEG", x)], lambda i, n, *_: b.less(i, n), body)[2:3]


def slices_by_counter(b):
    """Sums the first 4n rows, one at a time."""

    def body(i, n, total, rows):
        ends = [b.vector(i, b.ints(0)), b.vector(b.next(i), b.ints(3)), b.ints([1, 1])]
        row = b.op("STRIDED_SLICE", [rows, *ends], "StridedSlice", shrinkAxisMask=1, shape=(3,))
        return [b.next(i), n, b.same("ADD", total, row), rows]

    start = [b.ints(0), b.same("MUL", count(b), b.ints(4)), b.input(3), b.input(20, 3)]
    return b.loop(start, lambda i, n, *_: b.less(i, n), body)[2:3]


def set_item(b, items, i, item, shape, skipped=1):
    """list[i] = item, in the ops of TensorFlow's converter. Only a `skipped` of 1 keeps the length."""

    def vector(first, rest):
        head = b.op("RESHAPE", [first, b.ints([1])], dtype="int32", shape=[1])
        joined = [head, b.ints([rest] * len(shape))]
        return b.op("CONCATENATION", joined, "Concatenation", dtype="int32", shape=[len(shape) + 1]) if shape else head

    before = b.same("SLICE", items, b.ints([0] * (len(shape) + 1)), vector(i, -1))
    after = b.same("SLICE", items, vector(b.same("ADD", i, b.ints(skipped)), 0), b.ints([-1] * (len(shape) + 1)))
    for tensor in (before, after):
        b.graph.tensors[tensor].shapeSignature = [-1, *shape]
    return b.op("CONCATENATION", [before, item, after], "Concatenation", shape=[5, *shape])


def gated_recurrence(b, sequence, steps, mixes_rows=False):
    """As Keras converts a recurrent layer with a mask, for [time, 2, 3]. Gives all states, the last and the counter."""

    def body(i, n, states, state, rows):
        row = b.op("GATHER", [rows, i], "Gather", shape=(2, 3))
        sums = [
            b.op("FULLY_CONNECTED", [x, b.weights(8, width), -1], "FullyConnected", shape=(2, 8))
            for x, width in ((row, 3), (state, 4))
        ]
        gate, new = b.op("SPLIT", [b.ints(1), b.same("ADD", *sums)], "Split", count=2, numSplits=2, shape=(2, 4))
        new = b.same("MUL", b.same("LOGISTIC", gate), b.same("TANH", b.same("ADD", new, b.weights(2, 4))))
        if mixes_rows:
            new = b.same("SUB", new, b.op("MEAN", [new, b.ints([0])], "Reducer", shape=(4,)))
        counts = b.less(b.op("MEAN", [row, b.ints([1])], "Reducer", keepDims=True), b.number(0.3))
        state = b.op("SELECT_V2", [counts, new, state], shape=(2, 4))
        item = b.op("RESHAPE", [state, b.ints([1, 2, 4])], shape=(1, 2, 4))
        b.graph.tensors[item].shapeSignature = [1, 2, 4]
        return [b.next(i), n, set_item(b, states, i, item, (2, 4)), state, rows]

    empty = b.op("FILL", [b.vector(steps, b.ints(2), b.ints(4)), b.number(0)], shape=(5, 2, 4))
    start = [b.ints(0), steps, empty, b.weights(2, 4), sequence]
    counter, _, states, last, _ = b.loop(start, lambda i, n, *_: b.less(i, n), body)
    return [states, last, counter]


def countdown(b):
    """Too long to unroll, and no cell: each of 300 iterations gathers from its state, at a checked index."""

    def body(i, x):
        index = b.same("FLOOR_MOD", i, b.ints(3))
        return [b.same("SUB", i, b.ints(2)), b.same("SIN", b.same("ADD", x, b.op("GATHER", [x, index], "Gather")))]

    start = [b.ints(600), b.input(3)]
    return b.loop(start, lambda i, _: b.op("GREATER_EQUAL", [i, b.ints(2)], dtype="bool"), body)


def sequence(b, iterations, shape, skipped=1):
    def body(i, n, items, item):
        return [b.next(i), n, set_item(b, items, i, item, shape, skipped), b.same("SIN", item)]

    start = [b.ints(0), iterations, b.input(5, *shape), b.input(1, *shape)]
    return b.loop(start, lambda i, n, *_: b.less(i, n), body)[2:3]


def composites(b):
    n, x = count(b), b.input(2, 4)

    def square(x):
        return b.same("MUL", x, x)

    def body(x, scale):
        return [b.same("MUL", b.composite([x], square)[0], scale), b.same("ABS", x)]

    return [*b.composite([x, b.weights(4)], body), b.next(n)]


def composite_on_packed_weights(b):
    n, x = count(b), b.input(2, 4)

    def body(x, w):
        return b.same("MUL", x, b.op("DEQUANTIZE", [w], shape=(4,)))

    return [*b.composite([x, b.weights(4, dtype="float16")], body), b.next(n)]


def composite_around_a_loop(b):
    def body(n, x):
        return b.loop(
            [b.ints(0), n, x], lambda i, n, _: b.less(i, n), lambda i, n, x: [b.next(i), n, b.same("SIN", x)]
        )[2]

    return b.composite([count(b), b.input(5)], body)


def delay_line(b):
    """As streaming models keep their context."""
    n, x = count(b), b.input(1, 3)
    b.initialize(past=np.full((2, 3), 0.5, np.float32), total=np.int32(7))
    past, total = b.handle("past"), b.handle("total")
    window = b.op(
        "CONCATENATION", [b.op("READ_VARIABLE", [past], shape=(2, 3)), x], "Concatenation", axis=0, shape=(3, 3)
    )
    b.assign(past, b.op("SLICE", [window, b.ints([1, 0]), b.ints([2, 3])], shape=(2, 3)))
    b.assign(total, b.same("ADD", n, b.op("READ_VARIABLE", [total], dtype="int32")))
    return [b.same("TANH", window), b.op("READ_VARIABLE", [total], dtype="int32")]


def previous_input(b):
    n, x = count(b), b.input(4)
    b.initialize(last=np.zeros(4, np.float32))
    before = b.op("READ_VARIABLE", [b.handle("last")], shape=(4,))
    b.assign(b.handle("last"), x)
    return [before, b.next(n)]


def variable_in_a_loop(b):
    def body(i, n, x):
        handle = b.handle("sum")
        b.assign(handle, b.same("ADD", x, b.same("MUL", b.op("READ_VARIABLE", [handle], shape=(4,)), b.number(0.5))))
        return [b.next(i), n, x]

    start = [b.ints(0), count(b), b.input(4)]
    b.initialize(sum=np.ones(4, np.float32))
    b.loop(start, lambda i, n, _: b.less(i, n), body)
    return [b.op("READ_VARIABLE", [b.handle("sum")], shape=(4,))]


def handle_through_a_loop(b):
    def body(i, n, handle):
        b.assign(handle, b.same("COS", b.op("READ_VARIABLE", [handle], shape=(4,))))
        return [b.next(i), n, handle]

    b.initialize(angle=np.arange(4, dtype=np.float32))
    _, _, handle = b.loop([b.ints(0), count(b), b.handle("angle")], lambda i, n, _: b.less(i, n), body)
    return [b.op("READ_VARIABLE", [handle], shape=(4,))]


def weights_in_a_variable(b):
    b.initialize(scale=np.arange(4, dtype=np.float32))
    return [b.next(count(b)), b.same("MUL", b.input(4), b.op("READ_VARIABLE", [b.handle("scale")], shape=(4,)))]


def tensor_list(b, iterations):
    """As the converter writes a Keras RNN: each turn takes a row, and splices its result between two slices."""

    def body(i, n, rows, results, weights):
        row = b.op("GATHER", [rows, b.vector(i)], "Gather", shape=(1, 3))
        row = b.same("MUL", row, b.op("DEQUANTIZE", [weights], shape=(3,)))
        before = b.op("SLICE", [results, b.ints([0, 0]), b.vector(i, b.ints(-1))])
        after = b.op("SLICE", [results, b.vector(b.next(i), b.ints(0)), b.ints([-1, -1])])
        joined = b.op("CONCATENATION", [before, row, after], "Concatenation", axis=0, shape=(5, 3))
        return [b.next(i), n, rows, joined, weights]

    start = [b.ints(0), iterations, b.input(5, 3), b.number(np.zeros((5, 3))), b.weights(3, dtype="float16")]
    return b.loop(start, lambda i, n, *_: b.less(i, n), body)[3:4]


def sized(name, arguments, options=None, **fields):
    """A case of one op on a tensor of [4, 6], with `arguments(b, x, n)`, between two ordinary ones."""

    def build(b):
        n, x = count(b), b.input(4, 6)
        result = b.op(name, arguments(b, b.same("NEG", x), n), options, **fields)
        return [b.same("ADD", result, result)]

    return build


def positive_elements(b):
    n, x = count(b), b.input(4, 6)
    places = b.op("WHERE", [b.less(b.same("MUL", b.op("CAST", [n]), b.number(0.25)), x)], dtype="int64", shape=(1, 2))
    return [places, b.op("GATHER_ND", [x, places], shape=(1,))]


# Each is one graph for the device.
FOLDED = {
    "unrolled_sequence": lambda b: [b.next(count(b)), *sequence(b, b.ints(4), (2, 3))],
    "constant_branch": constant_branch,
    "short_loop": lambda b: [b.next(count(b)), *recurrence(b, b.ints(5))],
    "long_loop": lambda b: [b.next(count(b)), *recurrence(b, b.ints(300))],
    "gated_recurrence": lambda b: [b.next(count(b)), *gated_recurrence(b, b.input(300, 2, 3), b.ints(300))],
    "recurrence_that_mixes_rows": lambda b: [b.next(count(b)), *gated_recurrence(b, b.input(7, 2, 3), b.ints(6), True)],
    "loop_of_no_iterations": lambda b: [b.next(count(b)), *recurrence(b, b.ints(0))],
    "known_tensor_list": lambda b: [b.next(count(b)), *tensor_list(b, b.ints(5))],
    "composites": composites,
    "composite_on_packed_weights": composite_on_packed_weights,
}
# The host takes steps, but the shapes are the same in every run.
STEPPED = {
    "branches": branches,
    "counted_loop": lambda b: recurrence(b, count(b)),
    "countdown": lambda b: [b.next(count(b)), *countdown(b)],
    "tensor_list": lambda b: tensor_list(b, count(b)),
    "weights_in_a_variable": weights_in_a_variable,
    "nested_loops": nested_loops,
    "swapping_loop": swapping_loop,
    "slices_by_counter": slices_by_counter,
    "sequence": lambda b: sequence(b, count(b), (2, 3)),
    "sequence_of_scalars": lambda b: sequence(b, count(b), ()),
    "composite_around_a_loop": composite_around_a_loop,
}
STATEFUL = {
    "delay_line": delay_line,
    "previous_input": previous_input,
    "variable_in_a_loop": variable_in_a_loop,
    "handle_through_a_loop": handle_through_a_loop,
}
SIZED = {
    "branches_of_two_shapes": branches_of_two_shapes,
    "growing_loop": growing_loop,
    "growing_sequence": lambda b: sequence(b, count(b), (3,), skipped=0),
    "range": sized("RANGE", lambda b, _, n: [b.ints(0), n, b.ints(1)], dtype="int32"),
    "fill": sized("FILL", lambda b, x, n: [b.vector(n, b.ints(2)), b.op("SUM", [x, b.ints([0, 1])], "Reducer")]),
    "slice": sized("SLICE", lambda b, x, n: [x, b.ints([1, 0]), b.vector(b.ints(2), n)]),
    "tile": sized("TILE", lambda b, x, n: [x, b.vector(b.next(n), b.ints(1))]),
    "pad": sized("PAD", lambda b, x, n: [x, b.op("FILL", [b.ints([2, 2]), n], dtype="int32", shape=(2, 2))]),
    "reshape": sized(
        "RESHAPE", lambda b, x, n: [x, b.vector(b.same("MINIMUM", b.next(n), b.ints(4)), b.ints(-1))], "Reshape"
    ),
    "where": positive_elements,
}
CASES = FOLDED | STEPPED | STATEFUL | SIZED


def build(name):
    b = Builder()
    return b, b.finish(CASES[name](b))


def inputs_for(b, number):
    """`number` for the count, and new random values for the others."""
    shapes = [b.graph.tensors[index].shape for index in b.graph.inputs[1:]]
    return [np.array(number, np.int32), *(b.random.uniform(-2, 2, shape).astype(np.float32) for shape in shapes)]
