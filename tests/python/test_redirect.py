"""Programs that import LiteRT themselves, and the private methods that they call."""

import os
import subprocess
import sys

import litefuse
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from interface_support import PACKAGE_FOLDER, difference_model

SCRIPT = """
import importlib.util, sys
import neighbour
from ai_edge_litert import compiled_model, schema_py_generated
from ai_edge_litert.interpreter import Interpreter
import tflite_runtime.interpreter as tflite
assert importlib.util.find_spec("tflite_runtime") and importlib.util.find_spec("tensorflow")
import tensorflow as tf
from tensorflow.lite.python import interpreter as inner

classes = Interpreter, tflite.Interpreter, tf.lite.Interpreter, inner.Interpreter, compiled_model.CompiledModel
print(__name__, sys.argv[1:], *{each.__module__.split(".")[0] for each in classes})
print(schema_py_generated.__name__, tf.lite.bound_by_converter.__module__)
sys.exit(3)
"""


def python(*arguments, folder):
    environment = os.environ | {"PYTHONPATH": str(PACKAGE_FOLDER)}
    line = [sys.executable, *arguments]
    return subprocess.run(line, capture_output=True, text=True, cwd=folder, env=environment, check=False)


@pytest.mark.parametrize("how", ["script", "module", "call"])
def test_imports_give_litefuse(tmp_path, how):
    """tflite_runtime is not installed, and TensorFlow is a stand-in with its layout."""
    files = {
        "program.py": SCRIPT,
        "neighbour.py": "",
        "tensorflow/__init__.py": "from . import lite",
        "tensorflow/lite/__init__.py": "from .python.interpreter import Interpreter\nbound_by_converter = Interpreter",
        "tensorflow/lite/python/interpreter.py": "class Interpreter: ...",
    }
    for name, text in files.items():
        (tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "app" / name).write_text(text)
    call = "import litefuse.redirect; litefuse.redirect.install(); exec(open('program.py').read())"
    arguments, folder = {
        "script": (["-m", "litefuse.redirect", "app/program.py"], tmp_path),
        "module": (["-m", "litefuse.redirect", "-m", "program"], tmp_path / "app"),
        "call": (["-c", call], tmp_path / "app"),
    }[how]
    result = python(*arguments, "--size", "2", folder=folder)
    assert result.returncode == 3, result.stderr
    assert result.stdout.splitlines() == [
        "__main__ ['--size', '2'] litefuse",
        "ai_edge_litert.schema_py_generated tensorflow.lite.python.interpreter",
    ]


def test_a_missing_script_is_named(tmp_path):
    result = python("-m", "litefuse.redirect", "absent.py", folder=tmp_path)
    assert (result.returncode, result.stderr) == (1, "litefuse.redirect: there is no script absent.py\n")


def test_private_methods_equal_literts():
    def details(interpreter):
        return (
            interpreter._get_full_signature_list(),
            interpreter._get_ops_details(),
            interpreter._get_op_details(1),
            interpreter._get_tensor_details(2, 0),
        )

    content = difference_model()
    ours = litefuse.Interpreter(model_content=content, backend="cpu")
    np.testing.assert_equal(details(ours), details(litert.Interpreter(model_content=content)))
