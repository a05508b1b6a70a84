"""`model(inputs)` with host tensors. bench/plain_call.py checks it with CUDA tensors."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from interface_support import difference_model, every_backend, sample
from litefuse import Interpreter
from model_builder import ModelBuilder, record

X, Y = sample(0), sample(1)


class Foreign:
    """A tensor that offers nothing but DLPack."""

    def __init__(self, array, device=(1, 0)):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: device


def load(backend="cpu", **options):
    return Interpreter(model_content=difference_model(), backend=backend, **options)


@every_backend
def test_outputs_are_the_callers(backend):
    model = load(backend)
    results = [model(X, Y), model(Foreign(np.asfortranarray(Y)), Foreign(X))]
    del model
    assert list(results[0]) == ["c", "a/b"]
    np.testing.assert_array_equal(results[0]["a/b"], X - Y, strict=True)
    np.testing.assert_array_equal(results[1]["a/b"], Y - X, strict=True)


def test_inputs_come_in_order_or_by_name():
    model = load()
    for outputs in (model([X, Y]), model({"y": Y, "x": X}), model(y=Y, x=X), model(X, y=Y), model(t0=X, t1=Y)):
        np.testing.assert_array_equal(outputs["a/b"], X - Y)
    for given, named in [((X,), {}), ((X, Y, Y), {}), ((X,), {"x": Y}), (([X],), {}), ((X, Y), {"z": X})]:
        with pytest.raises(ValueError, match=r"takes the inputs \['x', 'y'\]"):
            model(*given, **named)


def test_free_extents_follow_the_inputs():
    model = load(batch=2)
    for rows in (5, 2, 5):
        x = sample(rows, (2, rows, 3))
        np.testing.assert_array_equal(model(x, -x)["a/b"], 2 * x)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Y.astype(np.float64), "the array is float64"),
        (sample(0, (1, 2, 4)), r"the array is float32 \[1, 2, 4\]"),
        (Y[0], r"the array is float32 \[2, 3\]"),
        (None, "the array is object"),
        (Foreign(Y, (2, 0)), "needs the cuda back end"),
        (Foreign(Y, (10, 0)), "takes host and CUDA tensors"),
    ],
)
def test_a_bad_tensor_is_named(bad, message):
    model = load()
    with pytest.raises(ValueError, match=message):
        model(X, bad)
    np.testing.assert_array_equal(model(X, Y)["a/b"], X - Y)


def test_a_signature_runner_takes_cuda_tensors_only_on_cuda():
    with pytest.raises(ValueError, match="needs the cuda back end"):
        load().get_signature_runner()(x=X, y=Foreign(Y, (2, 0)))


def test_a_signature_runner_keeps_cuda_tensors_on_the_gpu():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    runner = Interpreter(model_content=difference_model(), backend="cuda").get_signature_runner()
    output = runner(x=torch.from_numpy(X[:, :1]).cuda(), y=Y[:, :1])["a/b"]
    assert output.is_cuda
    np.testing.assert_array_equal(output.cpu().numpy(), (X - Y)[:, :1])


def test_invoke_releases_the_gil():
    builder = ModelBuilder()
    x = builder.input(600, 600)
    interpreter = Interpreter(
        model_content=builder.finish(builder.op("BATCH_MATMUL", [x, x], "BatchMatMul")), backend="cpu"
    )
    interpreter.allocate_tensors()
    worker, ticks = threading.Thread(target=interpreter.invoke), 0
    worker.start()
    while worker.is_alive():
        time.sleep(0.0005)
        ticks += 1
    assert ticks > 5


def test_ctrl_c_stops_a_loop(tmp_path):
    builder = ModelBuilder()
    main = builder.graph
    main.outputs = [builder.op("WHILE", [builder.input()], "While", condSubgraphIndex=1, bodySubgraphIndex=2)]
    for name, dtype in (("EQUAL", "bool"), ("MAXIMUM", "float32")):
        builder.graph = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        builder.model.subgraphs.append(builder.graph)
        x = builder.input()
        builder.graph.outputs = [builder.op(name, [x, x], dtype=dtype)]
    (tmp_path / "endless.tflite").write_bytes(builder.finish())
    script = """if True:
        import litefuse, os, signal, sys, threading
        interpreter = litefuse.Interpreter(sys.argv[1], backend="cpu")
        interpreter.allocate_tensors()
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        interpreter.invoke()"""
    line = [sys.executable, "-c", script, tmp_path / "endless.tflite"]
    finished = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)
    assert finished.returncode == -signal.SIGINT
    assert "RuntimeError" not in finished.stderr
