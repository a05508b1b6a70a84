"""Loading, through to the kernels for an H100, takes time and memory in proportion to the model."""

import os
import subprocess
import sys

from model_builder import SAME, ModelBuilder

# Ten times the work, and room for noise. A quadratic cost gives a hundred.
TIME_GROWTH, MEMORY_GROWTH = 20, 11


def residual_blocks(ops):
    b = ModelBuilder()
    x, weights, bias = b.input(1, 16, 16, 8), b.weights(8, 3, 3, 8), b.weights(8)

    def convolution(x):
        return b.op("CONV_2D", [x, weights, bias], "Conv2D", padding=SAME, strideW=1, strideH=1)

    for _ in range(ops // 4):
        x = b.op("ADD", [x, convolution(b.op("TANH", [convolution(x)]))])
    return b.finish(x)


def cost(path, ops, batch):
    path.write_bytes(residual_blocks(ops))
    line = [sys.executable, "-m", "litefuse", "inspect", path, "--target", "h100", "--batch", str(batch)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def assert_linear(small, large):
    assert large[0] <= TIME_GROWTH * small[0]
    assert large[1] <= MEMORY_GROWTH * small[1]


def test_from_a_thousand_to_ten_thousand_ops(tmp_path):
    assert_linear(*(cost(tmp_path / "model.tflite", ops, 1) for ops in (1000, 10_000)))


def test_from_a_batch_of_64_to_640(tmp_path):
    assert_linear(*(cost(tmp_path / "model.tflite", 100, batch) for batch in (64, 640)))
