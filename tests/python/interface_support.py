"""What the tests of the Interpreter and of the command line share."""

import os
import subprocess
import sys
from pathlib import Path

import litefuse
import numpy as np
import pytest
from model_builder import ModelBuilder, record

PACKAGE_FOLDER = Path(litefuse.__file__).absolute().parents[1]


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
    """Small whole numbers, on which every back end is exact."""
    return np.random.RandomState(seed).randint(-9, 10, shape).astype(np.float32)


def _backend(name):
    try:
        litefuse.Interpreter(model_content=difference_model(), backend=name)
    except RuntimeError as error:
        return pytest.param(name, marks=pytest.mark.skip(reason=str(error)))
    return name


every_backend = pytest.mark.parametrize("backend", ["cpu", *map(_backend, ["opencl", "vulkan", "metal", "cuda"])])
