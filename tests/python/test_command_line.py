"""The litefuse command, and the examples."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import litefuse
import numpy as np
import pytest
from interface_support import (
    assert_refused,
    command,
    counter_model,
    difference_model,
    every_backend,
    sample,
    unsupported_model,
)
from model_builder import ModelBuilder
from PIL import Image

X, Y = sample(0), sample(1)
RUN = ["run", "model.tflite", "--output", "out.npz"]
BOTH = ["--input", "x.npy", "--input", "y.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(litefuse.__file__).absolute().parents[1]))
    monkeypatch.setenv("LITEFUSE_BACKEND", "cpu")
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(difference_model())
    np.save("x.npy", X)
    np.save("y.npy", Y)


def outputs(*arguments, **environment):
    result = command(*RUN, *arguments, **environment)
    assert result.returncode == 0, result.stderr
    return dict(np.load("out.npz"))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@every_backend
def test_run_keys_outputs_by_signature_name(backend):
    arrays = outputs(*BOTH, "--backend", backend)
    assert list(arrays) == ["c", "a/b"]
    np.testing.assert_array_equal(arrays["a/b"], X - Y, strict=True)
    np.testing.assert_array_equal(arrays["c"], np.maximum(X - Y, 0) * 2, strict=True)


def test_run_without_a_signature_uses_tensor_names():
    Path("model.tflite").write_bytes(difference_model(signature=False))
    np.testing.assert_array_equal(outputs("--input", "t1=y.npy", "--input", "t0=x.npy")["t2"], X - Y)


def test_named_and_unnamed_inputs_mix():
    Path("x.npy").rename("a=b.npy")
    np.testing.assert_array_equal(outputs("--input", "y=y.npy", "--input", "a=b.npy")["a/b"], X - Y)


def test_outputs_that_share_a_name_are_all_kept():
    builder = ModelBuilder()
    x = builder.input()
    results = [builder.op("NEG", [x]), builder.op("ABS", [x])]
    builder.graph.tensors[results[1]].name = "t1"
    Path("model.tflite").write_bytes(builder.finish(results))
    np.save("x.npy", np.float32(3))
    assert outputs("--input", "x.npy") == {"t1": -3, "t1_1": 3}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_arrays_in_fortran_order_and_big_endian(version):
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(X.astype(">f4")), version)
    np.testing.assert_array_equal(outputs(*BOTH)["a/b"], X - Y)


def test_run_follows_a_free_extent_and_a_batch():
    x, y = sample(0, (4, 7, 3)), sample(1, (4, 7, 3))
    np.save("x.npy", x)
    np.save("y.npy", y)
    np.testing.assert_array_equal(outputs(*BOTH, "--batch", 4)["a/b"], x - y)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(X.astype(np.int8)), 'holds int8 [1, 2, 3], but input "x" takes float32 [1, 2, 3]; integers might'),
        (npy(np.full(X.shape, 1e39)), "1e+39 does not fit in float32"),
        (npy(X.reshape(1, 3, 2)), "holds float32 [1, 3, 2]"),
        (npy(X[0, 0]), "holds float32 [3]"),
        (npy(np.array(["text"])), "not a number"),
        (npy(X)[:-1], "takes 24 bytes, but it has 23"),
        (npy(X)[:40], "ends inside its header"),
        (npy(X).replace(b"(1,", b"(x,"), "shape is damaged"),
        (npy(X).replace(b"shape", b"other"), 'lacks "shape"'),
        (b"", "not a .npy file"),
        (b"<!DOCTYPE html>\r\n", r'it begins with "<!DOCTYPE html>\x0d\n"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_is_named(content, cause):
    Path("x.npy").write_bytes(content)
    assert_refused([*RUN, *BOTH], "x.npy", cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*RUN, "--input", "x.npy"], "one --input for each"),
        ([*RUN, "--input", "z=x.npy", "--input", "y.npy"], 'no input "z"'),
        ([*RUN, "--input", "x=x.npy", "--input", "x=y.npy"], "given twice"),
        ([*RUN, "--input", "gone.npy", "--input", "y.npy"], "gone.npy: No such file"),
        (["run", "model.tflite", *BOTH, "--output", "gone/out.npz"], "cannot write gone/out.npz"),
        (["run", "model.tflite", *BOTH, "--output", "./model.tflite"], "would overwrite model.tflite"),
        (["run", "x.npy", *BOTH, "--output", "out.npz"], "x.npy"),
        (["inspect", "."], "Is a directory"),
        (["inspect", "model.tflite", "--emit", "code"], "generates no code"),
        (["bench", "model.tflite", "--batch", "-1"], "the batch is -1"),
        (["devices", "--backend", "tpu"], "the back ends are"),
    ],
)
def test_a_bad_request_is_explained(arguments, cause):
    assert_refused(arguments, cause)


def test_all_unsupported_ops_are_listed():
    Path("model.tflite").write_bytes(unsupported_model())
    assert_refused([*RUN, "--input", "x.npy"], "model.tflite", "FirstOddOp", "SecondOddOp")


@pytest.mark.parametrize("arguments", [[], ["fly"], ["run", "model.tflite"], ["bench", "model.tflite", "--runs", "0"]])
def test_bad_usage(arguments):
    result = command(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


def test_devices_marks_the_choice():
    assert [line.split()[1] for line in command("devices").stdout.splitlines() if line.startswith("*")] == ["cpu"]


@every_backend
def test_bench_json(backend):
    report = json.loads(
        command("bench", "model.tflite", "--json", "--backend", backend, "--batch", 2, "--runs", 7).stdout
    )
    assert (report["backend"], report["precision"], report["batch"], report["runs"]) == (backend, "f32", 2, 7)
    assert report["device"] in command("devices").stdout
    assert (report["kernels"] > 0) == (backend != "cpu")
    assert report["arena_bytes"] >= 0
    assert min(report["first_result_ms"], report["latency_us"], report["end_to_end_us"]) > 0


@pytest.mark.parametrize(("target", "entry"), [("h100", "__global__"), ("small-opencl", "__kernel")])
def test_inspect_emits_code(target, entry):
    text = command("inspect", "model.tflite", "--target", target, "--emit", "deep/code").stdout
    assert all(part in text for part in ["x: float32 [1, 2, 3]", "a/b: float32 [1, 2, 3]", "1 RELU", "MUL#2", "Arena"])
    sources = [path.read_text() for path in Path("deep/code").iterdir()]
    assert sources
    assert all(entry in source for source in sources)


def test_the_demo_falls_back_when_it_cannot_download():
    demo = Path(__file__).parents[2] / "examples/blur_background.py"
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "."}
    result = subprocess.run([sys.executable, demo], capture_output=True, text=True, env=offline, check=True)
    assert all(part in result.stdout for part in ["download failed", "CPU reference", "Latency"])
    edges = np.asarray(Image.open("litefuse-demo.png"))[8:-8, 520:-8, 0]
    assert 0 < (edges > 100).mean() < 0.05


def test_each_command_takes_a_signature(tmp_path):
    model = tmp_path / "counter.tflite"
    model.write_bytes(counter_model())
    options = [model, "--backend", "cpu", "--signature"]
    assert command("run", *options, "double", "--output", tmp_path / "out.npz").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], [20, 40])
    assert "Inputs:\nOutputs:\n  y: float32 [2]" in command("inspect", *options, "double").stdout
    for name in ("bench", "profile", "check", "tune"):
        assert 'no signature "triple"; the model has "add", "double"' in command(name, *options, "triple").stderr
