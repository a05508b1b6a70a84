"""Checks an installed wheel with the demo's model, on any system and without pytest.

Usage: installed.py FOLDER [BACKEND...], where FOLDER has selfie_segmentation.tflite and grace_hopper.jpg.
"""

import os
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import litefuse
import numpy as np
from litefuse import _command

folder, backends = Path(sys.argv[1]), sys.argv[2:]
model = folder / "selfie_segmentation.tflite"


def run(interpreter, pixels):
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pixels)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def command(*words):
    return _command.run([os.fsencode(word) for word in words], [])


# The command, with its codecs and libzip.
bundle, mask, outputs = folder / "paquet à part.task", folder / "masque é.png", folder / "résultat.npz"
with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
    archive.write(model, model.name)
portrait = ["--input", folder / "grace_hopper.jpg", "--range", "0,1"]
assert command("run", bundle / model.name, "--backend", "cpu", *portrait, "--mask", mask, "--output", outputs) == 0
assert mask.read_bytes().startswith(b"\x89PNG")
with np.load(outputs) as arrays:
    person = next(iter(arrays.values()))[0, :, :, 0]
assert person[128, 128] > 0.9 and person[8, 248] < 0.1, "the mask does not show the portrait"

try:
    litefuse.Interpreter(str(folder / "absent é.tflite"))
    raise AssertionError("a missing file opened")
except ValueError as error:
    assert "absent é.tflite" in str(error), error

if backends:
    pixels = np.repeat(person[np.newaxis, :, :, np.newaxis], 3, axis=3) * np.float32([0.8, 0.6, 0.5])
    expected = run(litefuse.Interpreter(str(model), backend="cpu"), pixels)
for backend in backends:
    interpreter = litefuse.Interpreter(str(model), backend=backend)
    np.testing.assert_allclose(run(interpreter, pixels), expected, atol=1e-3)
    print(f"{backend} matches the reference on {interpreter.device}")

if backends and find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, load_delegate

    cache = folder / "cache de l'appli"
    delegate = load_delegate(litefuse.delegate_path(), {"backend": backends[0], "cache_dir": str(cache)})
    result = run(Interpreter(model_content=model.read_bytes(), experimental_delegates=[delegate]), pixels)
    np.testing.assert_allclose(result, expected, atol=1e-3)
    assert any(cache.iterdir())
    print("The delegate matches it within LiteRT")

if backends:
    assert subprocess.run([sys.executable, "-m", "litefuse", "devices"], check=False).returncode == 0
    # Python ends a thread that asks for the GIL too late by unwinding its stack, through the wheel's own C++ library.
    ending = f"""
import litefuse, threading, time
def work():
    while True:
        litefuse.Interpreter({str(model)!a}, backend="cpu").allocate_tensors()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
"""
    assert subprocess.run([sys.executable, "-c", ending], check=False).returncode == 0
print("The wheel works.")
