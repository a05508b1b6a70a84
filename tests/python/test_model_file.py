"""The reader: its knowledge of the schema, and what it does with files that are damaged or unsupported."""

import functools
import inspect
import re
import struct
from pathlib import Path

import builtin_cases
import litefuse
import numpy as np
import pytest
import test_integers
import test_types
from ai_edge_litert import schema_py_generated as schema
from lowering_cases import CASES, build, window
from model_builder import SAME, VALID, ModelBuilder, assert_same, litert_interpreter, record, run

SOURCES = Path(__file__).parents[2] / "src"


def load(content):
    interpreter = litefuse.Interpreter(model_content=content, backend="cpu")
    interpreter.allocate_tensors()
    return interpreter


def names_by_value(enum):
    return [name for _, name in sorted((v, k) for k, v in vars(enum).items() if isinstance(v, int))]


# The header of a .litertlm file is no part of LiteRT's schema.
SCHEMA = re.sub(r"//.*", "", "".join(path.read_text() for path in SOURCES.rglob("*.fbs") if path.stem != "litertlm"))
SCALARS = {"bool": "Bool", "byte": "Int8", "int": "Int32", "long": "Int64", "float": "Float32"}
SCALARS |= {"ubyte": "Uint8", "ushort": "Uint16", "uint": "Uint32", "ulong": "Uint64"}


def test_enums_and_unions_are_literts():
    enums = re.findall(r"(?:enum|union) (\w+)[^{]*\{([^}]*)\}", SCHEMA)
    assert len(enums) > 15
    for name, body in enums:
        theirs, value = {k: v for k, v in vars(getattr(schema, name)).items() if isinstance(v, int)}, -1
        for member, number in re.findall(r"(\w+)(?: = (\d+))?", body):
            value = int(number or value + 1)
            # Some of LiteRT's members repeat their enum's name as a prefix.
            assert any(f"_{k}".endswith(f"_{member}") and v == value for k, v in theirs.items()), (name, member)
        assert name != "BuiltinOperator" or value >= schema.BuiltinOperator.STABLEHLO_CASE


def test_fields_have_literts_ids_types_and_defaults():
    stored = SCALARS | {name: SCALARS[kind] for name, kind in re.findall(r"enum (\w+): (\w+)", SCHEMA)}
    tables = re.findall(r"table (\w+) \{([^}]*)\}", SCHEMA)
    assert len(tables) > 90
    for table, body in tables:
        slot = -1
        for field, is_vector, kind, default, deprecated in re.findall(
            r"(\w+): (\[?)(\w+)\]?(?: = (\w+))?( \(deprecated\))?;", body
        ):
            slot += 2 if f"union {kind} " in SCHEMA else 1  # A union's type has an id too.
            if deprecated:
                continue
            name = field.title().replace("_", "")
            source = inspect.getsource(getattr(getattr(schema, table), name))
            assert f".Offset({4 + 2 * slot})" in source, (table, field)
            assert bool(is_vector) == ("(self, j)" in source), (table, field)
            if kind in stored:
                assert f"_tab.Get(flatbuffers.number_types.{stored[kind]}Flags" in source, (table, field)
                expected = {"": 0, "1": 1, "true": 1, "INT32": schema.TensorType.INT32}[default]
                assert is_vector or getattr(record(table), name[0].lower() + name[1:]) == expected, (table, field)


def test_every_supported_op_has_a_case():
    rules = "".join(path.read_text() for part in ("ops", "quantized") for path in SOURCES.glob(f"litert/{part}/*.cpp"))
    builtins = names_by_value(schema.BuiltinOperator)
    builders = [build(name)[0] for name in CASES] + [test_integers.make_builder(name) for name in test_integers.CASES]
    builders += map(builtin_cases.build, builtin_cases.CASES)
    codes = [code for builder in builders for code in builder.model.operatorCodes]
    tested = {code.customCode or builtins[code.builtinCode] for code in codes} | {name for name, _ in test_types.CASES}
    for path in ("test_lstm.py", "test_special_ops.py"):
        tested |= set(re.findall(r'"(\w+)"', Path(__file__).with_name(path).read_text()))
    assert set(re.findall(r'\{"(\w+)", ', rules)) <= tested


def convolution():
    b = ModelBuilder()
    inputs = [b.input(1, 4, 4, 6), b.weights(2, 3, 3, 6), b.weights(2)]
    b.graph.outputs = [b.op("CONV_2D", inputs, "Conv2D", **window(VALID, [1, 1], 0))]
    return b


@pytest.mark.parametrize("misalignment", [0, 1])
def test_constants_after_the_flatbuffer(misalignment):
    b = convolution()
    inputs = b.sample()
    expected = run(litert_interpreter(b.finish()), inputs)
    data, offset = b.model.buffers[1].data.tobytes(), 4096 + misalignment
    b.model.buffers[1] = record("Buffer", offset=offset, size=len(data))
    assert_same(run(load(b.finish().ljust(offset, b"\0") + data), inputs), expected)


OP = 'CONV_2D (op 0, "t3"): '
DAMAGE = [
    (lambda b: b.model, "version", 4, "schema version 4"),
    (lambda b: b.model, "subgraphs", [], "no subgraph"),
    (lambda b: b.graph, "inputs", [9], "names tensor 9, but there are 4"),
    (lambda b: b.graph, "inputs", [0, 0], "already has a value"),
    (lambda b: b.graph, "inputs", [], 'tensor 0 ("t0") is read, but'),
    (lambda b: b.graph, "outputs", [-1], "names tensor -1"),
    (lambda b: b.graph.tensors[1], "buffer", 7, 'tensor 1 ("t1"): it names buffer 7'),
    (lambda b: b.graph.tensors[1], "shape", [2, 3, 3, 7], "takes 504 bytes, but its buffer has 432"),
    (lambda b: b.graph.tensors[0], "shape", [1, -4, 4, 6], "negative extent"),
    (lambda b: b.graph.tensors[0], "shape", [2**30] * 4, "too large"),
    (lambda b: b.graph.tensors[0], "shape", [1, 4, 4, 8], OP + "the filter has 6 input channels but the input has 8"),
    (lambda b: b.graph.tensors[0], "shape", [1, 2, 4, 6], OP + "a window of 3 does not fit in an input of 2"),
    (lambda b: b.graph.tensors[0], "shape", [4, 6], OP + "input 0 has shape [4, 6] but must have rank 4"),
    (lambda b: b.graph.tensors[1], "type", schema.TensorType.STRING, "CONV_2D on tensors of string"),
    (lambda b: b.graph.tensors[1], "type", schema.TensorType.INT32, "different types, float32 and int32"),
    (lambda b: b.graph.tensors[1], "isVariable", True, "CONV_2D on variable tensors"),
    (lambda b: b.graph.tensors[1], "sparsity", record("SparsityParameters"), "sparse encoding is inconsistent"),
    (lambda b: b.model.buffers[1], "offset", 2**40, "outside the file"),
    (lambda b: b.graph.operators[0], "opcodeIndex", 5, "op 0: it names op code 5"),
    (lambda b: b.graph.operators[0], "inputs", [0, 44], "op 0: it names tensor 44"),
    (lambda b: b.graph.operators[0], "inputs", [0], OP + "input 1 is missing"),
    (lambda b: b.graph.operators[0], "inputs", [3, 1], "no earlier op makes it"),
    (lambda b: b.graph.operators[0], "inputs", [0, 1, 1], OP + "the bias has 108 values"),
    (lambda b: b.graph.operators[0], "outputs", [2], "writes to a constant"),
    (lambda b: b.graph.operators[0].builtinOptions, "strideW", 0, OP + "the stride is 0"),
    (lambda b: b.graph.operators[0].builtinOptions, "dilationHFactor", -1, OP + "the dilation is -1"),
    (lambda b: b.graph.operators[0].builtinOptions, "padding", 2, OP + "padding 2 is unknown"),
    (lambda b: b.graph.operators[0].builtinOptions, "fusedActivationFunction", 5, OP + "fused activation 5"),
    (lambda b: b.model.operatorCodes[0], "builtinCode", 9999, "BUILTIN_9999 (op 0)"),
]


@pytest.mark.parametrize(("part", "field", "value", "message"), DAMAGE, ids=[row[3] for row in DAMAGE])
def test_damage_is_named(part, field, value, message):
    b = convolution()
    setattr(part(b), field, value)
    with pytest.raises(ValueError, match=re.escape(message)):
        load(b.finish())


@pytest.mark.parametrize(
    ("content", "quoted"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n",
            r'"version https://git-lfs.github.com/spec/v1\noid s"...',
        ),
        (b'<html lang="en">', r'"<html lang=\"en\">"'),
        (b"\x1b[2J\x00\xff\\", r'"\x1b[2J\x00\xff\\"'),
    ],
)
def test_a_file_that_is_no_model_is_named_and_quoted(tmp_path, content, quoted):
    (path := tmp_path / "notes.tflite").write_bytes(content)
    with pytest.raises(ValueError, match=r"notes\.tflite: not a \.tflite model") as error:
        litefuse.Interpreter(str(path), backend="cpu")
    assert str(error.value).endswith(quoted)
    with pytest.raises(ValueError, match=re.escape(quoted)):
        load(content)


def test_all_unsupported_ops_are_listed_at_once():
    b = ModelBuilder()
    x = b.op("Mystery", [b.op("SKIP_GRAM", [b.op("SKIP_GRAM", [b.input(4)])])], custom=b"")
    x = b.op("CAST", [b.op("ABS", [b.op("CAST", [x], dtype="float64")], dtype="float64")])
    with pytest.raises(ValueError, match="not supported") as error:
        load(b.finish(b.op("RANGE", [x, x, x])))
    for line in [
        "SKIP_GRAM (strings and hash tables stay with LiteRT) (ops 0, 1)",
        "Mystery as a custom op (op 2)",
        "ABS on tensors of float64 (op 4)",
    ]:
        assert line in str(error.value)


def test_records_that_share_one_object_cannot_exhaust_memory():
    b = ModelBuilder()
    huge = record("Tensor", name="x" * 100_000)
    huge.Pack = functools.cache(huge.Pack)
    b.graph.tensors = [huge] * 10_000
    with pytest.raises(ValueError, match="far more than its size"):
        load(b.finish())


def test_options_of_another_op_count_as_none():
    b = ModelBuilder()
    content = b.finish(b.op("ADD", [b.input(8), b.input(8)], "Mul", fusedActivationFunction=1))
    inputs = b.sample()
    assert_same(run(load(content), inputs), [inputs[0] + inputs[1]])


def test_huge_folded_constant_is_refused():
    b = ModelBuilder()
    filled = b.op("FILL", [b.ints([2**16, 2**16]), b.constant(1, "float32")])
    with pytest.raises(ValueError, match="a tensor may have 2147483647 elements"):
        load(b.finish(b.op("ADD", [b.input(1), filled])))


def test_huge_pooling_window_costs_no_more_than_the_image():
    b = ModelBuilder()
    fields = window(SAME, [1, 1], 0) | {"filterHeight": 2**31 - 1, "filterWidth": 2**30}
    content, inputs = b.finish(b.op("MAX_POOL_2D", [b.input(1, 20, 20, 1)], "Pool2D", **fields)), b.sample()
    assert_same(run(load(content), inputs), [np.full_like(inputs[0], inputs[0].max())])


def test_truncated_file_is_refused_or_lost_only_padding():
    b = convolution()
    content, inputs = b.finish(), b.sample()
    expected = run(load(content), inputs)
    for size in range(1, len(content)):
        try:
            interpreter = load(content[:size])
        except ValueError:
            continue
        assert size > len(content) - 8
        assert_same(run(interpreter, inputs), expected)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_files_load_or_raise(seed):
    """Values are small, or so large that they are refused, so that no mutant asks for much memory."""
    random = np.random.RandomState(seed)
    outcomes = set()
    for name in CASES:
        original = build(name)[1]
        for _ in range(10):
            content = bytearray(original)
            word = random.choice([0, 1, 2, 3, 5, 17, -1, -2, -(2**31)])
            struct.pack_into("<i", content, 4 * random.randint(len(content) // 4), word)
            try:
                interpreter = load(bytes(content))
            except ValueError:
                outcomes.add("refused")
                continue
            details = interpreter.get_input_details()
            if all(np.prod(detail["shape"], dtype=float) < 1e5 for detail in details):
                run(interpreter, [np.ones(detail["shape"], np.float32) for detail in details])
                outcomes.add("ran")
    assert outcomes == {"refused", "ran"}
