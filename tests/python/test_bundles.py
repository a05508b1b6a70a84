"""MediaPipe's .task bundles open wherever a model does."""

import io
import zipfile

import litefuse
import numpy as np
import pytest
from interface_support import command
from model_builder import ModelBuilder, run


def model(factor):
    builder = ModelBuilder()
    return builder.finish(builder.op("MUL", [builder.input(2), builder.constant(factor, "float32")], shape=[2]))


def bundle(members, compression=zipfile.ZIP_STORED):
    """With the zeros that MediaPipe puts in front."""
    file = io.BytesIO()
    file.write(b"\0\0")
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def factor_of(**source):
    return run(litefuse.Interpreter(**source, backend="cpu"), [np.ones(2, "float32")])[0][0]


@pytest.fixture
def nested(tmp_path):
    path = tmp_path / "hands.task"
    inner = bundle({"landmarks.tflite": model(3)}, zipfile.ZIP_DEFLATED)
    path.write_bytes(bundle({"detector.tflite": model(2), "notes.txt": "text", "inner.task": inner}))
    return path


def test_the_only_model_needs_no_name(tmp_path):
    contents = bundle({"METADATA": "text", "TF_LITE_PREFILL_DECODE": model(5)})
    (tmp_path / "one.task").write_bytes(contents)
    assert factor_of(model_path=tmp_path / "one.task") == factor_of(model_content=contents) == 5


def test_a_name_chooses_a_model(nested):
    assert factor_of(model_path=nested / "detector.tflite") == 2
    assert (
        factor_of(model_path=nested / "inner.task/landmarks.tflite") == factor_of(model_path=nested / "inner.task") == 3
    )


@pytest.mark.parametrize(("name", "message"), [("", "several models"), ("notes.txt", 'no model "notes.txt"')])
def test_the_models_are_listed(nested, name, message):
    with pytest.raises(ValueError, match=f"{message}.*\n  detector.tflite\n  inner.task/landmarks.tflite$"):
        factor_of(model_path=nested / name)


def test_the_command_opens_a_bundle_and_does_not_overwrite_it(nested):
    before = nested.read_bytes()
    assert "MUL" in command("inspect", nested / "detector.tflite", "--backend", "cpu").stdout
    result = command("profile", nested / "detector.tflite", "--trace", nested)
    assert (result.returncode, nested.read_bytes()) == (1, before)


def test_bad_bundles_are_refused():
    whole = bundle({"a.tflite": model(2)})
    deep = whole
    for _ in range(4):
        deep = bundle({"inner.task": deep})
    for contents, message in [
        (whole[:-30], "damaged or cut short"),
        (whole.replace(b"t0", b"t9"), "a.tflite is damaged"),
        (bundle({"notes.txt": "text"}), "holds no .tflite model"),
        (deep, "limit of 4 deep"),
        (bundle({"a.tflite": model(2) + bytes(280 << 20)}, zipfile.ZIP_DEFLATED), "limit of 16 times its size"),
    ]:
        with pytest.raises(ValueError, match=message):
            factor_of(model_content=contents)
