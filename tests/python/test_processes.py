"""Ctrl-C, fork and exit, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest
from interface_support import command, difference_model, every_backend
from model_builder import SAME, ModelBuilder
from structure_models import build

START = """
import os, signal, sys, threading, time
import litefuse, numpy as np

def load(**options):
    interpreter = litefuse.Interpreter(sys.argv[1], backend=sys.argv[2], **options)
    interpreter.allocate_tensors()
    return interpreter

def run(interpreter, iterations):
    interpreter.set_tensor(0, np.int32(iterations))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[1]["index"])

def interrupted(work, after):
    threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        work()
    except KeyboardInterrupt:
        return True
"""


def output_of(script, content, backend, folder):
    (folder / "model.tflite").write_bytes(content)
    line = [sys.executable, "-c", START + textwrap.dedent(script), folder / "model.tflite", backend]
    environment = os.environ | {"LITEFUSE_CACHE_DIR": str(folder)}
    result = subprocess.run(line, capture_output=True, text=True, timeout=300, env=environment, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@every_backend
def test_ctrl_c_stops_a_loop_and_the_next_run_works(backend, tmp_path):
    script = """
        interpreter = load()
        run(interpreter, 2)
        start = time.time()
        print(interrupted(lambda: run(interpreter, 999_999), 0.05), time.time() - start < 2, run(interpreter, 3))
    """
    assert output_of(script, build("counted_loop")[1], backend, tmp_path) == ["True", "True", "3"]


@every_backend
def test_ctrl_c_stops_tuning(backend, tmp_path):
    if backend == "cpu":
        pytest.skip("the cpu back end is not tuned")
    b = ModelBuilder()
    x = b.input(1, 12, 12, 8)
    for width in range(9, 30):
        inputs = [x, b.weights(width, 3, 3, width - 1), b.weights(width)]
        x = b.op("CONV_2D", inputs, "Conv2D", padding=SAME, strideW=1, strideH=1)
    script = """
        start = time.time()
        print(interrupted(lambda: load(tune="full"), 0.5), time.time() - start < 60)
    """
    assert output_of(script, b.finish(x), backend, tmp_path) == ["True", "True"]


@every_backend
def test_forked_child_gets_an_error_and_ends_cleanly(backend, tmp_path):
    script = """
        interpreter = load()
        if child := os.fork():
            print(os.waitpid(child, 0)[1], run(interpreter, 2))
        else:
            try:
                print(run(interpreter, 5))
            except RuntimeError as error:
                print("spawn" in str(error))
    """
    expected = ["5" if backend == "cpu" else "True", "0", "2"]
    assert output_of(script, build("counted_loop")[1], backend, tmp_path) == expected


@every_backend
def test_large_results_stay_the_callers_through_later_runs_forks_and_the_interpreters_end(backend, tmp_path):
    b = ModelBuilder()
    x = b.input(100_003)
    content = b.finish([b.op("NEG", [x], shape=(100_003,)), b.op("ADD", [x, x], shape=(100_003,))])
    script = """
        interpreter = load()
        ramp = np.arange(100_003, dtype=np.float32)
        negated, doubled = (details["index"] for details in interpreter.get_output_details())
        def result(step):
            interpreter.set_tensor(0, ramp + step)
            interpreter.invoke()
            assert np.array_equal(interpreter.get_tensor(doubled), 2 * (ramp + step))
            if step % 7 == 0:
                interpreter.get_tensor(negated).fill(1)
            return interpreter.get_tensor(negated)
        def are_right(results):
            return all(np.array_equal(array, -(ramp + step)) for step, array in results.items())

        right = all(are_right({step: result(step)}) for step in range(20))
        kept = {20: result(20)}
        print(right, not kept[20].flags.owndata)
        later_runs_ended, signal_child = os.pipe()
        if not (child := os.fork()):
            os.read(later_runs_ended, 1)
            os._exit(0 if are_right(kept) else 1)
        kept.pop(20).fill(2)
        kept = {step: result(step) for step in range(21, 30)}
        os.write(signal_child, b"!")
        del interpreter
        print(os.waitpid(child, 0)[1], are_right(kept))
    """
    is_lent = backend == "cuda" and sys.platform == "linux"
    assert output_of(script, content, backend, tmp_path) == ["True", str(is_lent), "0", "True"]


@every_backend
def test_exit_with_a_thread_still_running(backend, tmp_path):
    script = """
        kept, busy = load(), load()
        def work():
            while True:
                run(busy, 50)
        print(run(kept, 4), run(busy, 50))
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
    """
    assert output_of(script, build("counted_loop")[1], backend, tmp_path) == ["4", "50"]


LOADERS = {
    "interpreter": "for _ in range(2): litefuse.Interpreter(sys.argv[1])",
    "delegate": "for _ in range(2): load_delegate(litefuse.delegate_path())",
    "command": "sys.argv[1:] = ['inspect', sys.argv[1]]; runpy.run_module('litefuse', run_name='__main__')",
}


@pytest.mark.parametrize("named", ["", "cpu"])
@pytest.mark.parametrize("loader", LOADERS)
def test_no_gpu_is_said_once_unless_a_backend_is_named(loader, named, tmp_path):
    has_gpu = " GPU " in "".join(line[:16] for line in command("devices").stdout.splitlines())
    (tmp_path / "model.tflite").write_bytes(difference_model())
    script = f"import litefuse, runpy, sys\nfrom ai_edge_litert.interpreter import load_delegate\n{LOADERS[loader]}"
    line = [sys.executable, "-c", script, tmp_path / "model.tflite"]
    environment = os.environ | {"LITEFUSE_BACKEND": named, "LITEFUSE_DEVICE": ""}
    said = subprocess.run(line, capture_output=True, text=True, env=environment, check=True).stderr
    expected = 0 if named or has_gpu else 1
    assert said.count("litefuse: no GPU was found") == expected
    assert [said.count(f"\n  {backend}: ") for backend in ("cuda", "metal", "vulkan", "opencl")] == [expected] * 4


def test_ctrl_c_stops_compiling_and_the_interpreter_goes_on(tmp_path):
    """Each layer has a shape of its own, so that there are many kernels."""
    b = ModelBuilder()
    x = b.input(1, 12, 12, 8)
    for width in range(9, 200):
        inputs = [x, b.weights(width, 1, 1, width - 1), b.weights(width)]
        x = b.op("CONV_2D", inputs, "Conv2D", padding=SAME, strideW=1, strideH=1)
    script = """
        interpreter = litefuse.Interpreter(sys.argv[1], backend=sys.argv[2] or None)
        if interpreter.backend == "cpu":
            sys.exit(print("none"))
        for _ in range(2):
            start = time.time()
            print(interrupted(interpreter.allocate_tensors, 0.1), time.time() - start < 5)
    """
    printed = output_of(script, b.finish(x), "", tmp_path)
    if printed == ["none"]:
        pytest.skip("no back end that compiles is present")
    assert printed == ["True"] * 4
