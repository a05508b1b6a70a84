"""`litefuse check`, and what `profile` and `tune` make of a model with several steps."""

import json
import re

import numpy as np
import pytest
from interface_support import command, every_backend
from model_builder import SAME, ModelBuilder
from structure_models import build


@pytest.fixture
def path(tmp_path, backend):
    if backend == "cpu":
        pytest.skip("the cpu back end has no kernels")
    return tmp_path / "model.tflite"


def branching_network():
    """Its kernels store into a concatenation, and a tensor that two of them read."""
    b = ModelBuilder()

    def convolution(x, channels, width):
        inputs = [x, b.weights(width, 3, 3, channels), b.weights(width)]
        return b.op("CONV_2D", inputs, "Conv2D", padding=SAME, strideW=1, strideH=1)

    stem = convolution(b.input(1, 6, 5, 3), 3, 6)
    joined = b.op("CONCATENATION", [convolution(stem, 6, 3), convolution(stem, 6, 2)], "Concatenation", axis=3)
    return b.finish(convolution(joined, 5, 2))


@every_backend
@pytest.mark.parametrize("options", [[], ["--precision", "f32_f16"], ["--storage", "texture_2d"]], ids=str)
def test_right_model_passes_with_its_stored_tensors_compared(backend, path, options):
    if backend == "cuda" and "--storage" in options:
        pytest.skip("CUDA has only buffers")
    path.write_bytes(branching_network())
    result = command("check", path, "--backend", backend, *options)
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"Compared +(\d+)", result.stdout)[1]) >= 2


@every_backend
def test_first_tensor_that_differs_is_named(backend, path):
    path.write_bytes(branching_network())
    result = command("check", path, "--backend", backend, "--precision", "f32_f16", "--tolerance", "1e-6")
    assert result.returncode == 1
    assert 'tensor 3 ("t3") of CONV_2D (op 0) differs from the CPU reference' in result.stderr


@every_backend
def test_first_tensor_that_is_not_finite_is_named_though_it_is_fused(backend, tmp_path):
    b = ModelBuilder()
    (tmp_path / "model.tflite").write_bytes(b.finish(b.op("ABS", [b.op("LOG", [b.op("NEG", [b.input(4)])])])))
    np.save(tmp_path / "x.npy", np.array([-1, -2, 3, -4], np.float32))
    result = command("check", tmp_path / "model.tflite", "--backend", backend, "--input", tmp_path / "x.npy")
    assert result.returncode == 1
    assert 'tensor 2 ("t2") of LOG (op 1) is not finite' in result.stderr
    assert "1 of its 4 elements are not finite, and the first, at 2," in result.stderr


@every_backend
def test_steps_are_checked_and_profiled(backend, path, tmp_path):
    path.write_bytes(build("countdown")[1])
    checked = command("check", path, "--backend", backend)
    assert checked.returncode == 0, checked.stderr
    if backend == "vulkan":  # Measuring its peaks on a CPU driver takes long.
        return
    profiled = command("profile", path, "--backend", backend, "--json")
    profile = json.loads(profiled.stdout)
    assert profile["host"] == [{"op": "WHILE#1", "task": "drives the loop", "times": 1}]
    # The count is known, so the condition, subgraph 1, never runs.
    assert {(kernel["subgraph"], kernel["launches"]) for kernel in profile["kernels"]} == {(0, 1), (2, 300)}
    refused = command("tune", path, "--backend", backend, "--export", tmp_path / "choice")
    assert "but this one has 2" in refused.stderr
