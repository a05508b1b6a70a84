"""Holds the cases of builtin_cases.py against LiteRT, and litefuse's ops against LiteRT's schema."""

import re
from pathlib import Path

import litefuse
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from builtin_cases import CASES, Builder, build
from model_builder import litert_interpreter, record, run, schema
from test_lowering import placements
from type_cases import build as build_typed

DEVICES = [placement for placement in placements() if placement[0] != "cpu"]
# Compiling for a device is slow, so each gets a share of the cases.
ON_DEVICES = [(name, *placement) for i, placement in enumerate(DEVICES) for name in list(CASES)[i::5]]


def check(name, of_constants=False, **options):
    """Over three runs, since some ops have state."""
    b = build(name)
    theirs = litert_interpreter(b.finish())
    expected = [run(theirs, b.values) for _ in range(3)]
    if of_constants:
        b.make_inputs_constant()
    ours = litefuse.Interpreter(model_content=b.finish(), **options)
    for outputs in expected:
        for actual, wanted in zip(run(ours, b.values), outputs, strict=True):
            if wanted.dtype == np.float32 and not name.startswith("narrow"):
                size = np.abs(wanted[np.abs(wanted) < 1e30]).max(initial=1)
                np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=2e-5 * size, strict=True)
            else:
                np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize("of_constants", [False, True], ids=["computed", "constant"])
@pytest.mark.parametrize("name", CASES)
def test_equals_litert(name, of_constants):
    check(name, of_constants, backend="cpu")


@pytest.mark.parametrize(("name", "backend", "device"), ON_DEVICES)
def test_equals_litert_on_devices(name, backend, device):
    check(name, backend=backend, device=device)


@pytest.mark.parametrize(
    ("name", "position", "value", "message"),
    [
        ("unsorted_segment-SUM-float32-9", 1, 11, "segment id is out of range"),
        ("segment_sum-float32-given", 1, 2, "must count up from 0"),
        ("sparse_to_dense-int8-1-False", 1, 6, "index is out of range"),
        ("embedding_lookup_sparse-0", 2, 4, "index is out of range"),
    ],
)
def test_a_bad_index_is_reported(name, position, value, message):
    b = build(name)
    b.values[position][...] = value
    with pytest.raises(RuntimeError, match=message):
        run(litefuse.Interpreter(model_content=b.finish(), backend="cpu"), b.values)


SCALED = "ABS ADD BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D DIV FULLY_CONNECTED LEAKY_RELU MEAN MUL PRELU QUANTIZE/int8"
SCALED += " RELU SUB SUM TRANSPOSE_CONV"


@pytest.mark.parametrize("scale", [1e-12, 1e-33, 1e-40])
@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, kind) for name in SCALED.split() for kind in ("qint8", "qint16")]
    + [("HARD_SWISH", "qint8"), ("EXP", "qint8"), ("SQUARED_DIFFERENCE", "qint8"), ("QUANTIZE", "float32")],
)
def test_a_degenerate_scale_saturates(name, kind, scale):
    """With an ordinary scale, LiteRT tells on which side of zero each result lies."""
    b = build_typed(name, kind)
    expected = run(litert_interpreter(b.finish()), b.values)[0]
    quantization = b.graph.tensors[b.graph.outputs[0]].quantization
    zero_point, quantization.scale = quantization.zeroPoint[0], [scale] * len(quantization.scale)
    actual = run(litefuse.Interpreter(model_content=b.finish(), backend="cpu"), b.values)[0]
    limits = np.iinfo(actual.dtype)
    assert set(np.unique(actual)) <= {limits.min, zero_point, limits.max}
    assert (actual[expected > zero_point + 1] == limits.max).all()
    assert (actual[expected < zero_point - 1] == limits.min).all()


def litert_has_kernel(name):
    b = Builder()
    code = getattr(schema.BuiltinOperator, name)
    b.model.operatorCodes.append(record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
    try:
        litert.Interpreter(model_content=b.finish([]))
    except ValueError:
        return False
    return True


def test_every_builtin_is_supported_or_has_its_reason():
    """A C++ test keeps the page equal to the rules."""
    supported, others = (Path(__file__).parents[2] / "docs/ops.md").read_text().split("## The other builtins")
    runs = set(re.findall(r"^\| `(\w+)` \|", supported.split("## The table")[1], re.MULTILINE))
    reasons = {name: line for line in others.splitlines() for name in re.findall(r"`(\w+)`", line)}
    for name in vars(schema.BuiltinOperator):
        if name.startswith("_") or name == "CUSTOM":
            continue
        assert (name in runs) != (name in reasons), name
        if name in reasons:
            assert litert_has_kernel(name) == ("strings" in reasons[name]), name


def test_a_refusal_shows_the_delegate():
    b = Builder()
    content = b.finish(b.op("HASHTABLE_SIZE", [b.input(1, dtype="int32")], dtype="int64"))
    with pytest.raises(ValueError, match=r"(?s)stay with LiteRT.*load_delegate\(litefuse.delegate_path\(\)\)"):
        litefuse.Interpreter(model_content=content)


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(("index", "function"), [(0, np.sin), (1, np.abs), (2, np.exp), (3, np.exp), (-5, np.exp)])
def test_a_case_takes_its_branch_or_the_last(index, function, is_constant):
    b = Builder()
    x = b.real(4)
    branches = [b.function([x], lambda y, name=name: b.op(name, [y], shape=[4])) for name in ("SIN", "ABS", "EXP")]
    inputs = [b.ints(index) if is_constant else b.given(index, "int32"), x]
    content = b.finish(b.call("STABLEHLO_CASE", inputs, branches[0], "StablehloCase", branchSubgraphIndices=branches))
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu"), b.values)
    np.testing.assert_allclose(actual[0], function(b.values[0]), rtol=1e-6)


def test_unseeded_noise_never_repeats():
    """Not in another run, nor after a reset, in a called subgraph, or in another interpreter."""
    b = Builder()

    def add_noise(x):
        return b.op("ADD", [x, b.op("RANDOM_UNIFORM", [b.ints([64])], "Random")], shape=[64])

    content = b.finish(b.composite([b.given(np.zeros(64), "float32")], add_noise))
    draws = []
    for _ in range(2):
        interpreter = litefuse.Interpreter(model_content=content, backend="cpu")
        draws += run(interpreter, b.values) + run(interpreter, b.values)
        interpreter.reset_all_variables()
        draws += run(interpreter, b.values)
    assert len({draw.tobytes() for draw in draws}) == len(draws)
    assert np.mean(draws) == pytest.approx(0.5, abs=0.1)
