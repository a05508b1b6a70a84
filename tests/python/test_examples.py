"""The examples, with those in C and C++ built outside the tree against an installed litefuse."""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import decoder_models
import numpy as np
import pytest
from interface_support import BUILD, PACKAGE_FOLDER, needs_build
from model_builder import ModelBuilder
from PIL import Image

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/compatibility/b4d165c"
EXPECTED = "CPU reference: element 1 is 3.5\n"


present_and_released = pytest.mark.parametrize("examples", [ROOT / "examples", RELEASED], ids=lambda path: path.name)


def shell(*line, **environment):
    environment = os.environ | {"LITEFUSE_BACKEND": "cpu", "PYTHONPATH": str(PACKAGE_FOLDER)} | environment
    finished = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=300, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture
def model(tmp_path):
    builder = ModelBuilder()
    path = tmp_path / "model.tflite"
    path.write_bytes(builder.finish(builder.op("MUL", [builder.input(3), builder.constant([1, 7, 2], "float32")])))
    return path


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A folder with the package as its wheel installs it."""
    if not (BUILD / "cmake_install.cmake").exists():
        return PACKAGE_FOLDER
    folder = tmp_path_factory.mktemp("site-packages")
    shutil.copytree(ROOT / "python/litefuse", folder / "litefuse")
    shell("cmake", "--install", BUILD, "--prefix", folder, "--component", "python")
    return folder


@present_and_released
def test_python(examples, package, model):
    assert shell(sys.executable, examples / "run_model.py", model, PYTHONPATH=str(package)) == EXPECTED


@present_and_released
def test_the_demo_blurs_a_picture(examples, package, tmp_path):
    """With no package index, it takes its drawing and its generated model."""
    line = [examples / "blur_background.py", "--output", tmp_path / "out.png", "--downloads", tmp_path / "downloads"]
    shell(sys.executable, *line, PYTHONPATH=str(package), PIP_NO_INDEX="1", PYTHONDONTWRITEBYTECODE="1")
    assert Image.open(tmp_path / "out.png").size == (1024, 512)


@needs_build
@present_and_released
def test_a_cmake_project_finds_the_package(examples, prefix, model, tmp_path):
    source = shutil.copytree(examples, tmp_path / "source")
    shell("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    shell("cmake", "--build", tmp_path / "out")
    assert [shell(tmp_path / "out" / name, model) for name in ("run_model", "run_model_c")] == [EXPECTED] * 2
    assert "winograd" in shell(tmp_path / "out/try_variants")
    assert "cpu" in shell(prefix / "bin/litefuse", "devices")
    if examples != RELEASED:
        model.write_bytes(
            decoder_models.package(decoder_models.Decoder(script=decoder_models.chain(5, 6, 257)).content())
        )
        assert [shell(tmp_path / "out/generate", model, count, "9", "8") for count in "29"] == ["5\n6\n", "5\n6\n257\n"]


@needs_build
@present_and_released
def test_a_c_program_builds_with_pkg_config(examples, prefix, model, tmp_path):
    folder = next(prefix.rglob("pkgconfig"))
    flags = shell("pkg-config", "--cflags", "--libs", "litefuse", PKG_CONFIG_PATH=str(folder)).split()
    shell("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", examples / "run_model.c", *flags, "-o", tmp_path / "app")
    assert shell(tmp_path / "app", model, LD_LIBRARY_PATH=str(folder.parent)) == EXPECTED


def test_ray_scores_a_folder(package, tmp_path):
    """The model's class is the picture's strongest colour. The cluster has two pretended GPUs, and so two workers."""
    pytest.importorskip("ray.data", reason="ray[data] is not installed")
    builder = ModelBuilder()
    colour = builder.op("MEAN", [builder.input(1, 8, 6, 3), builder.ints([1, 2])], "Reducer", shape=(1, 3))
    (tmp_path / "model.tflite").write_bytes(builder.finish(colour))
    (tmp_path / "images").mkdir()
    for i in range(11):
        Image.new("RGB", (20 + i, 9), tuple(np.roll([200 + i, 0, 50], i))).save(tmp_path / f"images/{i}.png")
    script = """if True:
        import ray, runpy, sys
        ray.init("local", num_cpus=4, num_gpus=2, include_dashboard=False, object_store_memory=100 << 20,
                 _node_ip_address="127.0.0.1", _temp_dir=sys.argv.pop(1))
        ray.init = lambda: None
        runpy.run_path(sys.argv.pop(1), run_name="__main__")"""
    # The cluster stays on loopback. Without this file, Ray asks the clouds' metadata services where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    private = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    files = [tmp_path / name for name in ("model.tflite", "images", "results")]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short_path:  # Ray keeps its sockets there.
        line = [sys.executable, "-c", script, short_path, RELEASED / "score_with_ray.py", *files]
        shell(*line, "--range", "0", "255", "--batch", "4", **private, PYTHONPATH=str(package))
    rows = [row for path in files[2].iterdir() for row in csv.DictReader(path.read_text().splitlines())]
    scored = sorted((int(Path(row["path"]).stem), int(row["class"]), float(row["score"])) for row in rows)
    assert scored == [(i, i % 3, 200 + i) for i in range(11)]
