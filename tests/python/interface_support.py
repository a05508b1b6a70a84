"""What the tests of the Interpreter and of the command line share."""

import os
import subprocess
import sys
from pathlib import Path

import litefuse
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from model_builder import RELU, ModelBuilder, record

PACKAGE_FOLDER = Path(litefuse.__file__).absolute().parents[1]
BUILD = PACKAGE_FOLDER.parent

needs_build = pytest.mark.skipif(not (BUILD / "liblitefuse.so").exists(), reason="the package is not from a full build")


def command(*arguments, **environment):
    """Runs the litefuse command."""
    line = [sys.executable, "-m", "litefuse", *map(str, arguments)]
    environment["PYTHONPATH"] = str(PACKAGE_FOLDER)
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment, check=False)


def assert_refused(arguments, *fragments):
    """The command fails with these words, and leaves the folder as it was."""
    Path("out.npz").write_bytes(b"earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(*arguments)
    assert result.returncode == 1
    assert all(fragment in result.stderr for fragment in fragments), result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def difference_model(signature=True):
    """Outputs relu(x - y) * 2 and x - y, for x and y of shape [1, 2, 3], whose middle extent is free."""
    builder = ModelBuilder()
    x, y = builder.input(1, 2, 3), builder.input(1, 2, 3)
    difference = builder.op("SUB", [x, y], shape=(1, 2, 3))
    positive = builder.op("RELU", [difference], shape=(1, 2, 3))
    doubled = builder.op("MUL", [positive, builder.constant([2], "float32")], shape=(1, 2, 3))
    for index in (x, y, difference, doubled):
        builder.graph.tensors[index].shapeSignature = [1, -1, 3]
    if signature:
        inputs = [record("TensorMap", name=name, tensorIndex=i) for name, i in (("y", y), ("x", x))]
        outputs = [record("TensorMap", name=name, tensorIndex=i) for name, i in (("a/b", difference), ("c", doubled))]
        builder.model.signatureDefs = [record("SignatureDef", signatureKey="main", inputs=inputs, outputs=outputs)]
    return builder.finish([doubled, difference])


def unsupported_model():
    builder = ModelBuilder()
    first = builder.op("FirstOddOp", [builder.input(4)], custom=b"")
    return builder.finish(builder.op("SecondOddOp", [first], custom=b""))


def sample(seed, shape=(1, 2, 3)):
    """Small integers, on which every back end is exact."""
    return np.random.RandomState(seed).randint(-9, 10, shape).astype(np.float32)


def real_models():
    """The .tflite files in the folders that LITEFUSE_TEST_MODELS lists."""
    folders = filter(None, os.environ.get("LITEFUSE_TEST_MODELS", "").split(os.pathsep))
    paths = [pytest.param(path, id=path.stem) for folder in folders for path in sorted(Path(folder).glob("*.tflite"))]
    return paths or [pytest.param(None, marks=pytest.mark.skip(reason="LITEFUSE_TEST_MODELS names no models"))]


def samples_for(interpreter):
    random, details = np.random.RandomState(0), interpreter.get_input_details()
    return [random.uniform(0, 1 if d["dtype"] is np.float32 else 100, d["shape"]).astype(d["dtype"]) for d in details]


def counter_model():
    """Signature "add" adds x to a resource variable and gives the total; "double" gives twice the total."""
    builder = ModelBuilder()
    builder.model.signatureDefs = []

    def handle():
        index = builder.op("VAR_HANDLE", [], "VarHandle", sharedName="total")
        builder.graph.tensors[index].type = schema.TensorType.RESOURCE
        return index

    def assign(variable, value):
        builder.op("ASSIGN_VARIABLE", [variable, value])
        builder.graph.operators[-1].outputs = []

    def begin():
        builder.op("CALL_ONCE", [], "CallOnce", initSubgraphIndex=2)
        builder.graph.operators[-1].outputs = []
        variable = handle()
        return variable, builder.op("READ_VARIABLE", [variable], shape=(2,))

    def end(key, inputs, result):
        builder.graph.outputs = [result]
        maps = [
            [record("TensorMap", name=name, tensorIndex=i) for name, i in each] for each in (inputs, [("y", result)])
        ]
        index = len(builder.model.subgraphs) - 1
        builder.model.signatureDefs.append(
            record("SignatureDef", signatureKey=key, inputs=maps[0], outputs=maps[1], subgraphIndex=index)
        )
        builder.graph = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        builder.model.subgraphs.append(builder.graph)

    x = builder.input(2)
    variable, total = begin()
    total = builder.op("ADD", [total, x], shape=(2,))
    assign(variable, total)
    end("add", [("x", x)], total)
    _, total = begin()
    end("double", [], builder.op("ADD", [total, total], shape=(2,)))
    assign(handle(), builder.constant([10, 20], "float32"))
    return builder.finish()


def running_sum(builder, x):
    """An LSTM that adds up `x` of shape [1, steps, 1], if that is positive. The sum is its cell state."""

    def gates(shape, *values):
        return [builder.constant(np.full(shape, value, np.float32)) for value in values]

    weights = [*gates((1, 1), 0, 0, 1, 0), *gates((1, 1), 0, 0, 0, 0), -1, -1, -1, *gates(1, 40, 40, 0, 40), -1, -1]
    inputs = [x, *weights, builder.variable(1, 1), builder.variable(1, 1)]
    options = {"shape": (1, 2, 1), "fusedActivationFunction": RELU}
    return builder.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "UnidirectionalSequenceLSTM", **options)


def _backend(name):
    try:
        litefuse.Interpreter(model_content=difference_model(), backend=name)
    except RuntimeError as error:
        return pytest.param(name, marks=pytest.mark.skip(reason=str(error)))
    return name


every_backend = pytest.mark.parametrize("backend", ["cpu", *map(_backend, ["opencl", "vulkan", "metal", "cuda"])])
