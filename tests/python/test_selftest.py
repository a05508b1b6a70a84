"""`litefuse selftest`, and the WebGPU back end as the package finds it."""

import re

import litefuse
import numpy as np
import pytest
from interface_support import command, difference_model
from model_builder import run


def needs(backend):
    try:
        litefuse.Interpreter(model_content=difference_model(), backend=backend)
    except (RuntimeError, ValueError) as error:
        pytest.skip(str(error))


def test_the_report_names_the_device_and_counts_the_cases():
    needs("vulkan")
    result = command("selftest", "--backend=vulkan", "--cases=random/", "--seconds=0.5", "--verbose", "--precision=f32")
    assert result.returncode == 0, result.stdout + result.stderr
    labels = [line.split()[0] for line in result.stdout.splitlines()]
    assert labels[:7] == ["litefuse", "System", "Device", "Driver", "Limits", "Features", "Probes"]
    passed, total = map(int, re.search(r"Result +(\d+) of (\d+) cases passed and 0 failed", result.stdout).groups())
    assert labels.count("Running") == result.stdout.count(" in f32 with ") == passed > 0
    assert passed == total or f"{total - passed} were not run" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--backend=cpu"], "is the reference"),
        (["--backend=vulkan", "--cases=no such"], 'no case has "no such"'),
        (["--backend=vulkan", "--seconds=1e-12"], "no case was run"),
    ],
)
def test_a_selftest_that_tests_nothing_fails(arguments, words):
    needs("vulkan")
    result = command("selftest", *arguments)
    assert result.returncode == 1
    assert words in result.stderr


def test_webgpu_comes_from_the_wgpu_package():
    pytest.importorskip("wgpu")
    needs("webgpu")
    result = command("selftest", "--backend=webgpu", "--cases=exact/", "--seconds=2", LITEFUSE_WEBGPU_LIBRARY="")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "wgpu-native" in result.stdout


def test_webgpu_runs_a_model_on_new_inputs():
    needs("webgpu")
    interpreter = litefuse.Interpreter(model_content=difference_model(), backend="webgpu")
    reference = litefuse.Interpreter(model_content=difference_model(), backend="cpu")
    random = np.random.RandomState(0)
    for _ in range(3):
        inputs = [random.randn(*detail["shape"]).astype(np.float32) for detail in reference.get_input_details()]
        np.testing.assert_equal(run(interpreter, inputs), run(reference, inputs))


@pytest.mark.parametrize(
    ("variable", "words"), [("LITEFUSE_WEBGPU_LIBRARY", "nonsense"), ("LITEFUSE_WEBGPU_IGNORE", "not limits, f16 or")]
)
def test_a_bad_setting_for_webgpu_is_named(variable, words):
    needs("webgpu")
    result = command("selftest", "--backend=webgpu", **{variable: "nonsense"})
    assert result.returncode == 1
    assert words in result.stderr
