"""Weights are in memory once on the host and once on the device, and do not depend on their file."""

import subprocess
import sys
from pathlib import Path

import litefuse
import numpy as np
import pytest
from model_builder import ModelBuilder, run
from test_integers import Builder, assert_equal_to_litert
from test_lowering import placements
from test_weights import LARGE, fully_connected

BENCHMARK = Path(__file__).parents[2] / "bench" / "memory.py"


@pytest.mark.parametrize("kind", ["float32", "int8", "float16"])
def test_memory_stays_within_its_limits(kind):
    if sys.platform != "linux" or "vulkan" not in dict(placements()):
        pytest.skip("the benchmark needs Linux and a Vulkan device")
    result = subprocess.run([sys.executable, BENCHMARK, f"--kinds={kind}"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize("damage", ["overwritten", "cut short"])
def test_the_file_may_change_after_loading(damage, backend, device, tmp_path):
    content, [x] = fully_connected((4096, 2048), 8, "rows")
    path = tmp_path / "model.tflite"
    path.write_bytes(content)
    interpreter = litefuse.Interpreter(str(path), backend=backend, device=device)
    [expected] = run(interpreter, [x])
    with path.open("r+b") as file:
        file.write(bytes(len(content))) if damage == "overwritten" else file.truncate(100)
    np.testing.assert_array_equal(run(interpreter, [x])[0], expected)
    interpreter.resize_tensor_input(0, [2, 2048])
    np.testing.assert_allclose(run(interpreter, [np.concatenate([x, x])])[0], [expected[0]] * 2, atol=1e-3)


def test_a_batch_takes_a_model_of_many_weights():
    b = ModelBuilder()
    weights = b.constant(np.full((8200, 8200), 0.5, np.float32))
    content = b.finish(b.op("FULLY_CONNECTED", [b.input(1, 8200), weights, -1], "FullyConnected"))
    [result] = run(
        litefuse.Interpreter(model_content=content, backend="cpu", batch=2), [np.ones((2, 8200), np.float32)]
    )
    np.testing.assert_array_equal(result, np.full((2, 8200), 4100))


@pytest.mark.parametrize(("backend", "device"), placements())
@pytest.mark.parametrize("rows", [1, 12])
def test_large_integer_layers_stay_exact(rows, backend, device):
    b = Builder()
    x = b.activations("int8", rows, 4 * LARGE[0])
    weights = b.scaled(b.constant(b.random.randint(-127, 128, (LARGE[0], 4 * LARGE[0])), "int8"), 0.001)
    content = b.finish(b.scaled(b.op("FULLY_CONNECTED", [x, weights, -1], "FullyConnected", dtype="int8"), 0.4))
    assert_equal_to_litert(content, b.values, backend=backend, device=device)
