"""The benchmark's own checks and arithmetic."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import litefuse
import numpy as np
import pytest
import type_cases
from lowering_cases import build
from model_builder import assert_same, litert_interpreter, run

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from beside_cpu import difference, get_record, measure
from case import Case, Result
from command import Litefuse, Setup
from litert_gpu import gpu_in
from model import Model, export_schema
from network import Network
from report import draw, read, table, to_json
from suite import HOLLOW, store

H100 = "NVIDIA H100 80GB HBM3 (cuda, f32_f16)"


def last_cells(text, label):
    line = next(line for line in text.splitlines() if line.startswith(f"| {label}"))
    return [cell.strip() for cell in line.split("|")[-3:-1]]


def test_speed_up_is_over_the_faster_of_baseline_and_peer():
    ours = {name: Result(device=H100, latency_us=100) for name in ("mobilenet_v2", "resnet50")}
    inductor = {"mobilenet_v2": Result(latency_us=200), "resnet50": Result(latency_us=900)}
    text = table(ours, {"inductor": inductor}, "f32_f16")
    assert last_cells(text, "mobilenet_v2") == ["4.12", "2.00"]
    assert last_cells(text, "resnet50") == ["6.10", "3.95"]
    assert last_cells(text, "**Geometric mean") == ["**5.01**", "**2.81**"]


def test_baseline_is_not_used_on_another_device():
    assert "Speed-up" not in table({"resnet50": Result(device="NVIDIA T4", latency_us=100)}, {}, "f32_f16")


def test_wrong_results_earn_no_ratio():
    ours = {"mobilenet_v2": Result("off by 3", H100, 1), "resnet50": Result("", H100, 395)}
    text = table(
        ours, {"xla": {"mobilenet_v2": Result(latency_us=300), "resnet50": Result("off by 2", H100, 1)}}, "f32_f16"
    )
    assert last_cells(text, "mobilenet_v2") == ["", ""]
    assert last_cells(text, "**Geometric mean")[1] == "**1.00** (1 of 2)"
    assert "litefuse failed on mobilenet_v2: off by 3" in text


def test_every_item_of_a_batch_is_checked(tmp_path):
    model = tmp_path / "model.tflite"
    model.write_bytes(build("prelu")[1])
    images = np.random.RandomState(0).uniform(-1, 1, (3, 4, 5, 3)).astype(np.float32)
    ours = Litefuse([sys.executable, "-m", "litefuse"], tmp_path)
    case = Case("model:5", model, 5, images, [ours.reference(model, images, tmp_path)[0].copy()])
    result = ours.measure(case, Setup("f32", "cpu"))
    assert (result.problem, result.error) == ("", 0)
    assert result.latency_us > 0
    case.expected[0][2, 0, 0, 0] += 0.01
    assert "output 0 is off" in ours.measure(case, Setup("f32", "cpu")).problem


def test_models_from_outside_have_a_mean_of_their_own():
    ours = {name: Result(latency_us=100) for name in ("resnet50", "unet")}
    text = table(ours, {"inductor": {"resnet50": Result(latency_us=200), "unet": Result(latency_us=900)}}, "f32")
    assert last_cells(text, "**Geometric mean, batch 1")[1] == "**2.00**"
    assert last_cells(text, "**Geometric mean, outside")[1] == "**9.00**"


def test_files_of_results_merge_into_one_chart(tmp_path):
    parts = [{(engine, "f32"): {"<a>": Result(latency_us=us)}} for engine, us in (("litefuse-cuda", 10), ("xla", 35))]
    for index, part in enumerate(parts):
        (tmp_path / f"{index}.json").write_text(to_json(part))
    runs = read(list(tmp_path.iterdir()))
    assert runs == parts[0] | parts[1]
    assert {"<a>", "3.5"} <= set(ElementTree.fromstring(draw(runs, [])).itertext())


def test_stored_results_keep_their_permissions_and_links(tmp_path):
    (target := tmp_path / "results.json").touch(0o600)
    (link := tmp_path / "latest.json").symlink_to(target)
    store(link, b"{}")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"{}", 0o600)


def test_litert_counts_only_on_a_gpu():
    line = "Selected adapter: Some (one, two), arch=a, vendor=v, backend=Vulkan, adapterType={}\n"
    assert gpu_in(line.format("Discrete GPU")) == "Some (one, two)"
    for log in (line.format("CPU / Software"), "XNNPACK CPU accelerator registered."):
        with pytest.raises(RuntimeError):
            gpu_in(log)


def test_written_networks_mean_the_same_to_litert():
    net = Network((1, 8, 8, 3))
    x = net.conv(net.inputs[0], 4, 3)
    x = net.concat(net.pool(x, 3, 1), net.upconv(net.pool(net.norm_relu(x), 2, 2, "AVERAGE"), 2))
    content = net.finish(net.classify(x, 5))
    inputs = [np.random.RandomState(0).rand(1, 8, 8, 3).astype(np.float32)]
    actual = run(litefuse.Interpreter(model_content=content, backend="cpu"), inputs)
    assert actual[0].shape == (1, 5)
    assert_same(actual, run(litert_interpreter(content), inputs))


def test_hollow_models_are_filled_with_only_numpy_and_the_exported_schema(tmp_path):
    export_schema(tmp_path)
    for package in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / package.name).symlink_to(package)
    program = "import suite, sys; sys.stdout.buffer.write(suite.fill(suite.HOLLOW / 'mobilenet_v2.tflite.xz'))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(HOLLOW.parent)])}
    filled = Model(subprocess.check_output([sys.executable, "-S", "-c", program], env=environment))
    weights = [filled.tensors[op.inputs[1]].value for op in filled.ops if op.name == "CONV_2D"]
    assert len(weights) > 30
    assert all(np.count_nonzero(values) == values.size for values in weights)


def test_a_quantized_model_is_timed_and_checked_beside_the_cpu(tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(type_cases.build("CONV_2D", "qint8").finish())
    record = get_record(model, tmp_path, threads=1)
    assert get_record(model, tmp_path, threads=1)["microseconds"] == record["microseconds"] > 0
    command = Litefuse([sys.executable, "-m", "litefuse"], tmp_path)
    assert measure(command, model, record, ["--backend=cpu"])[0] == "none"
    assert difference([np.array([1, 2, 3, 4])], [np.array([1, 2, 6, 4])]) == "25.0%, by up to 3"
