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


def format_2(device, choices):
    """As the release b4d165c exported it. Each choice is the cut at which a kernel ends, and then its schedule."""
    body = f"{device}\n397ad2a92e4ae86e\nfast\n1.7976931348623157e+308 {len(choices)}\n" + "\n".join([*choices, ""])
    checksum = 0xCBF29CE484222325
    for byte in body.encode():
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return f"litefuse tuning, format 2\n{checksum:016x}\n{body}"


def test_format_2_keeps_its_choices(convolution):
    succeed("tune", "model.tflite", "--tune=fast", "--tune-seconds=0.01", "--export=present.tune")
    present = json.loads(Path("present.tune").read_text())
    assert (present["format"], present["kernels"][0]["ops"]) == (3, [[0, "CONV_2D"]])

    def imported(*choices):
        Path("old.tune").write_text(format_2(present["device"], choices))
        return command("tune", "model.tflite", "--import=old.tune")

    result = imported("1 4 1 4 8 8 64 0 1 0 0 0 0 0 0 1")
    assert "all 1 kernels of the file of format 2 are taken" in result.stderr
    if "the second is kept" not in result.stderr:
        succeed("tune", "model.tflite", "--tune=fast", "--export=new.tune")
        schedule = json.loads(Path("new.tune").read_text())["kernels"][0]["schedule"]
        assert (schedule["tile"], schedule["threads"], schedule["share_inputs"]) == ([1, 4, 8, 8], 64, True)
    # As if a pass had since removed the op before the convolution.
    _, tile, *fields = present["kernels"][0]["schedule"].values()
    moved = " ".join(str(int(number)) for number in [2, len(tile), *tile, *fields, 0, 1])
    assert "1 of the 2 kernels" in imported("1 2 1 4 64 0 0 0 0 0 0 0 0 1", moved).stderr
    assert "so the rules choose" in imported("1 4 1 4 8 8 65536 0 0 0 0 0 0 0 0 1").stderr
    assert "another model" in imported("40 2 1 5 256 0 0 0 0 0 0 0 0 1").stderr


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
