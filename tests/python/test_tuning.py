"""Tuning and profiling, through the command and the Interpreter, on a real driver."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import litefuse
import numpy as np
import pytest
from interface_support import command, difference_model
from model_builder import SAME, ModelBuilder, assert_same, litert_interpreter, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(litefuse.__file__).absolute().parents[1]))
    monkeypatch.setenv("LITEFUSE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def convolution():
    if litefuse.Interpreter(model_content=difference_model()).backend == "cpu":
        pytest.skip("only the reference is present")
    builder = ModelBuilder()
    inputs = [builder.input(1, 8, 8, 4), builder.weights(8, 3, 3, 4), builder.weights(8)]
    content = builder.finish(builder.op("CONV_2D", inputs, "Conv2D", padding=SAME, strideW=1, strideH=1))
    Path("model.tflite").write_bytes(content)
    return content, builder.sample()


def succeed(*arguments, **environment):
    result = command(*arguments, **environment)
    assert result.returncode == 0, result.stderr
    return result


def test_a_tuned_model_is_right_and_travels(convolution):
    content, inputs = convolution
    first = succeed("tune", "model.tflite", "--tune", "fast", "--export", "model.tune")
    assert "trials" in first.stderr
    assert "\r" not in first.stderr  # The progress bar is for terminals.
    shutil.rmtree("cache")
    succeed("tune", "model.tflite", "--import", "model.tune")
    later = json.loads(succeed("bench", "model.tflite", "--json", "--runs=1", LITEFUSE_TUNE="fast").stdout)
    assert (later["tune"], later["tuning"]) == ("fast", "nothing new to measure")
    tuned = litefuse.Interpreter("model.tflite", tune="fast")
    assert_same(run(tuned, inputs), run(litert_interpreter(content), inputs))
    refused = command("tune", "model.tflite", "--batch=2", "--import", "model.tune")
    assert refused.returncode == 1
    assert "cannot import model.tune: it was tuned for another model, batch" in refused.stderr
    homeless = command("tune", "model.tflite", "--import", "model.tune", LITEFUSE_CACHE_DIR="model.tune/cache")
    assert homeless.returncode == 1
    assert "cannot store the result" in homeless.stderr


@pytest.mark.parametrize("arguments", [["tune", "--export"], ["profile", "--html"], ["profile", "--trace"]])
def test_the_model_is_never_overwritten(convolution, arguments):
    result = command(*arguments, "model.tflite", "model.tflite")
    assert "would overwrite" in result.stderr
    assert Path("model.tflite").read_bytes() == convolution[0]


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_a_budget_is_positive(seconds):
    with pytest.raises(ValueError, match="positive" if seconds <= 0 else "not a valid number"):
        litefuse.Interpreter(model_content=difference_model(), tune="full", tune_seconds=seconds)


def test_bad_settings_are_named(monkeypatch):
    with pytest.raises(ValueError, match="none, fast, full"):
        litefuse.Interpreter(model_content=difference_model(), tune="fastest")
    monkeypatch.setenv("LITEFUSE_TUNE_SECONDS", "10s")
    with pytest.raises(ValueError, match="LITEFUSE_TUNE_SECONDS"):
        litefuse.Interpreter(model_content=difference_model())


def test_the_profile_agrees_in_all_its_forms(convolution):
    name = "<img src=x>&'.tflite"
    Path(name).write_bytes(convolution[0])
    profile = json.loads(succeed("profile", name, "--json", "--trace", "trace.json", "--html", "page.html").stdout)
    kernels = profile["kernels"]
    assert {op for kernel in kernels for op in kernel["ops"]} == {"CONV_2D#0"}
    assert sum(kernel["flops"] for kernel in kernels) == pytest.approx(2 * 8 * 8 * 8 * 3 * 3 * 4, rel=0.05)
    assert all(kernel["floor_us"] >= profile["peaks"]["launch_us"] > 0 for kernel in kernels)
    assert sum(kernel["time_us"] for kernel in kernels) == pytest.approx(profile["kernels_us"])

    slices = [event["dur"] for event in json.loads(Path("trace.json").read_text())["traceEvents"] if "dur" in event]
    times = [profile["upload_us"], *(kernel["time_us"] for kernel in kernels), profile["download_us"]]
    np.testing.assert_allclose(slices, times)

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(Path("page.html").read_text())
    assert name in texts
    assert (tags.count("svg"), tags.count("rect"), tags.count("img")) == (2, len(times), 0)
