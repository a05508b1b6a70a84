"""The files that `run` reads and writes: arrays, pictures, metadata, labels and masks; and benchmark_model's flags."""

import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from interface_support import PACKAGE_FOLDER, assert_refused, command, difference_model, sample
from model_builder import ModelBuilder, record
from PIL import Image, ImageOps

RUN = ["run", "model.tflite", "--output", "out.npz"]
X, Y = sample(0), sample(1)
PHOTO = Image.fromarray(np.random.RandomState(0).randint(0, 256, (9, 12, 3), np.uint8)).resize((40, 30))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LITEFUSE_BACKEND", "cpu")
    monkeypatch.chdir(tmp_path)
    PHOTO.save("photo.png")


def metadata(mean, deviation):
    """With a normalization for input 0, and labels.txt for output 0."""
    builder = flatbuffers.Builder()

    def table(offsets, kind=None):
        builder.StartObject(8)
        for field, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        if kind:
            builder.PrependUint8Slot(*kind, 0)
        return builder.EndObject()

    def one(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    options = table({i: builder.CreateNumpyVector(np.float32(v)) for i, v in enumerate([mean, deviation])})
    source = table({4: one(table({1: options}, (0, 1)))})
    result = table({6: one(table({0: builder.CreateString("labels.txt")}, (2, 2)))})
    builder.Finish(table({3: one(table({2: one(source), 3: one(result)}))}), b"M001")
    return np.frombuffer(builder.Output(), np.uint8)


def write_identity(*shape, dtype="float32", scale=None, packed=None, free=None, name="y"):
    """The output is the input."""
    builder = ModelBuilder()
    tensor = builder.graph.tensors[builder.input(*shape, dtype=dtype)]
    tensor.shapeSignature, tensor.name = free, name
    if scale:
        tensor.quantization = record("QuantizationParameters", scale=[scale[0]], zeroPoint=[scale[1]])
    if packed is not None:
        builder.model.buffers.append(record("Buffer", data=packed))
        builder.model.metadata = [record("Metadata", name="TFLITE_METADATA", buffer=1)]
    Path("model.tflite").write_bytes(builder.finish(0))


def result(*arguments, key="y"):
    finished = command(*RUN, *arguments)
    assert finished.returncode == 0, finished.stderr
    return np.load("out.npz")[key]


@pytest.mark.parametrize("size", [(40, 30), (13, 7), (64, 45), (28, 21), (1, 1), (80, 9)])
def test_a_picture_is_resized_as_pillow_does(size):
    write_identity(1, size[1], size[0], 3)
    expected = np.stack([band.convert("F").resize(size, Image.BILINEAR) for band in PHOTO.split()], -1)
    np.testing.assert_allclose(result("--input", "photo.png", "--range=-1,1")[0], expected / 127.5 - 1, atol=1e-5)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [*((mode, "png") for mode in ["1", "L", "LA", "P", "RGBA"]), *((mode, "jpg") for mode in ["L", "RGB", "CMYK"])],
)
def test_each_kind_of_picture(mode, suffix):
    write_identity(1, 30, 40, 3, dtype="uint8")
    PHOTO.convert(mode).save(f"p.{suffix}", progressive=mode == "L")
    expected = np.asarray(Image.open(f"p.{suffix}").convert("RGB"), int)
    np.testing.assert_allclose(result("--input", f"p.{suffix}")[0], expected, atol=suffix == "jpg")


def test_sixteen_bits_and_grey_inputs():
    write_identity(1, 30, 40, 1, dtype="uint8")
    grey = np.asarray(PHOTO.convert("L"), np.uint16)
    Image.fromarray(grey * 257).save("deep.png")
    np.testing.assert_array_equal(result("--input", "deep.png")[0, ..., 0], grey)
    np.testing.assert_allclose(result("--input", "photo.png")[0, ..., 0], grey.astype(int), atol=1)


def write_deep_png(levels, exif=b""):
    """deep.png, with 16 bits for each of up to four channels. Pillow writes only grey ones."""
    height, width, channels = levels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels))
    chunks = [b"IHDR" + header, *([b"eXIf" + exif] if exif else []), b"IDAT" + rows, b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    Path("deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize(("stored", "taken"), [(1, [0]), (2, [0, 0, 0, 1]), (3, [0, 1, 2]), (4, [0, 1, 2, 3])])
def test_a_16_bit_png_keeps_its_levels(stored, taken):
    levels = np.random.RandomState(0).randint(0, 65536, (18, 20, stored))
    write_deep_png(levels)
    write_identity(1, 18, 20, len(taken))
    np.testing.assert_array_equal(result("--input", "deep.png", "--range", "0,65535")[0], levels[..., taken])


def test_a_depth_map_keeps_its_levels_when_turned_resized_or_quantized():
    depths = np.arange(1000, 1324).reshape(18, 18, 1)
    exif = Image.Exif()
    exif[0x112] = 6
    write_deep_png(np.rot90(depths), exif.tobytes()[6:])
    write_identity(1, 18, 18, 1, dtype="int16", scale=(1 / 65535, -32768))
    np.testing.assert_array_equal(result("--input", "deep.png", "--range", "0,1")[0], depths - 32768)
    write_identity(1, 7, 25, 1)
    expected = Image.fromarray(np.float32(depths[..., 0])).resize((25, 7), Image.BILINEAR)
    np.testing.assert_allclose(result("--input", "deep.png", "--range", "0,65535")[0, ..., 0], expected, atol=1e-2)


def test_a_grey_mask_has_the_bits_of_the_input_or_those_asked_for():
    depths = np.arange(1000, 1324).reshape(18, 18)
    write_deep_png(depths[..., None])
    np.save("x.npy", np.float32(depths / 65535)[..., None])
    write_identity(1, 18, 18, 1)
    picture = ["--input", "deep.png", "--range", "0,1"]
    for flags, expected in [
        (picture, depths),
        (["--input", "x.npy", "--mask-bits", "16"], depths),
        ([*picture, "--mask-bits", "8"], np.round(depths / 257)),
    ]:
        result(*flags, "--mask", "mask.png")
        np.testing.assert_array_equal(Image.open("mask.png"), expected)
    write_identity(1, 18, 18, 3)
    assert_refused([*RUN, *picture, "--mask", "mask.png", "--mask-bits", "16"], "holds classes")


def test_only_the_command_loads_codecs_and_it_does_so_beside_pillows():
    write_identity(1, 30, 40, 3, dtype="uint8")
    program = """
import litefuse, pathlib, sys
maps = pathlib.Path("/proc/self/maps")
assert not maps.exists() or not any(name in maps.read_text() for name in ("libzip", "libpng", "libjpeg", "libexif"))
from PIL import Image
Image.open("photo.png").save("photo.jpg")
from litefuse.__main__ import main
sys.exit(main())
"""
    line = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(PACKAGE_FOLDER)!r}){program}"]
    subprocess.run([*line, *RUN, "--input", "photo.jpg"], check=True)
    np.testing.assert_allclose(np.load("out.npz")["y"][0], np.asarray(Image.open("photo.jpg"), int), atol=1)


@pytest.mark.parametrize(("turn", "suffix"), [*((turn, "png") for turn in range(1, 9)), (6, "jpg")])
def test_exif_turns_a_photo_and_free_extents_take_its_size(turn, suffix):
    write_identity(1, 1, 1, 3, dtype="uint8", free=[1, -1, -1, 3])
    exif = Image.Exif()
    exif[0x112], exif.endian = turn, "<>"[turn % 2]
    PHOTO.save(f"p.{suffix}", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(f"p.{suffix}")), int)
    np.testing.assert_allclose(result("--input", f"p.{suffix}")[0], expected, atol=suffix == "jpg")


def test_metadata_scales_a_picture_and_a_flag_overrides_it():
    write_identity(1, 3, 30, 40, packed=metadata([10, 20, 30], [2]))
    pixels = np.float32(PHOTO).transpose(2, 0, 1)
    np.testing.assert_array_equal(result("--input", "photo.png")[0], (pixels - [[[10]], [[20]], [[30]]]) / 2)
    np.testing.assert_array_equal(result("--input", "photo.png", "--mean", "1", "--std", "4,4,4")[0], (pixels - 1) / 4)


def test_metadata_scales_a_uint8_picture_unless_quantizing_undoes_that():
    write_identity(1, 30, 40, 3, dtype="uint8", scale=(1 / 128, 128), packed=metadata([127.5], [127.5]))
    np.testing.assert_array_equal(result("--input", "photo.png")[0], PHOTO)
    write_identity(1, 30, 40, 3, dtype="uint8", scale=(1 / 128, 128), packed=metadata([0], [256]))
    np.testing.assert_array_equal(result("--input", "photo.png")[0], np.round(np.float32(PHOTO) / 2 + 128).clip(0, 255))


def test_a_picture_is_quantized():
    write_identity(1, 30, 40, 3, dtype="int8", scale=(1 / 255, -128))
    np.testing.assert_array_equal(result("--input", "photo.png", "--range", "0,1")[0], np.asarray(PHOTO, int) - 128)


@pytest.mark.parametrize(
    ("shape", "flags", "cause"),
    [
        ((1, 8, 8, 3), [], "does not say what range"),
        ((1, 8, 8, 3), ["--range", "1,1"], "cannot be scaled"),
        ((1, 8, 8, 3), ["--range", "1"], "two numbers"),
        ((1, 8, 8, 3), ["--mean", "1,2", "--std", "1"], "has 3 channels"),
        ((1, 8, 8, 4), ["--range", "0,1"], "fourth channel"),
        ((1, 64), ["--range", "0,1"], "not the shape of a picture"),
        ((1, 8, 8, 3), ["--range", "0,1", "--top", "1"], "no output holds a score"),
        ((1, 8, 8, 3), ["--range", "0,1", "--mask", "photo.png"], "would overwrite photo.png"),
    ],
)
def test_nothing_is_guessed_about_a_picture(shape, flags, cause):
    write_identity(*shape)
    assert_refused([*RUN, "--input", "photo.png", *flags], cause)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_picture_that_is_cut_short_is_refused(kind):
    write_identity(1, 8, 8, 3, dtype="uint8")
    file = io.BytesIO()
    PHOTO.save(file, kind)
    Path("short").write_bytes(file.getvalue()[:-100])
    assert_refused([*RUN, "--input", "short"], f"cannot use short: the {kind} is damaged")


def test_top_classes_with_packed_and_given_labels():
    write_identity(1, 3, dtype="uint8", scale=(0.5, 1), packed=metadata([0], [1]))
    with zipfile.ZipFile("model.tflite", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "ant\r\nbee\x1b\r\ncat\r\n")
    np.save("x.npy", np.uint8([3, 9, 5]))
    top = ["run", "model.tflite", "--input", "x.npy", "--top", "2"]
    assert command(*top).stdout.split() == ["y", "1", "4.0000", r"bee\x1b", "2", "2.0000", "cat"]
    Path("names").write_text("a\nb\nc")
    assert command(*top, "--labels", "names").stdout.split()[3::3] == ["b", "c"]
    Path("names").write_text("a\nb\n")
    assert_refused([*top, "--labels", "names"], "each of the 2 labels")


def give_labels(content, way):
    """The arguments that print three labels in their order."""
    write_identity(1, 3, packed=metadata([0], [1]))
    np.save("x.npy", np.float32([3, 2, 1]))
    Path("labels.txt").write_bytes(content)
    if way != "given":
        with zipfile.ZipFile("model.tflite" if way == "packed" else "labels.zip", "a") as archive:
            archive.write("labels.txt")
    if way == "joined":
        Path("model.tflite").write_bytes(Path("model.tflite").read_bytes() + Path("labels.zip").read_bytes())
    return ["run", "model.tflite", "--input", "x.npy", "--top", "3", *(["--labels", "labels.txt"] * (way == "given"))]


@pytest.mark.parametrize(
    ("way", "encoding", "end", "last"),
    [
        ("given", "utf-8", "\r", "\r\r"),
        ("given", "utf-8-sig", "\r\n", ""),
        ("given", "utf-8", "\n", "\n \t\n\r\n "),
        ("packed", "utf-8-sig", "\r", "\r \r"),
        ("joined", "utf-8", "\n", "\n"),
    ],
)
def test_labels_as_people_save_them(way, encoding, end, last):
    names = ["crème brûlée", "", "猫"]
    lines = command(*give_labels((end.join(names) + last).encode(encoding), way)).stdout.split("\n")
    assert [line[19:] for line in lines[1:-1]] == names


@pytest.mark.parametrize(
    ("way", "encoding", "line"),
    [("given", "cp1252", 3), ("given", "utf-16", 1), ("given", "utf-16-le", 1), ("packed", "utf-32", 1)],
)
def test_labels_in_another_encoding_are_refused(way, encoding, line):
    assert_refused(give_labels("ant\nbee\ncafé\n".encode(encoding), way), "labels", f"line {line} (", "is not UTF-8")


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.float32([0, 0.2, 0.4, 0.8]).reshape(1, 2, 2, 1), [0, 51, 102, 204]),
        (np.float32([-5, -3, 1, 5]).reshape(1, 2, 2), [0, 51, 153, 255]),
        (np.eye(4, dtype=np.float32)[[2, 0, 3, 1]].reshape(1, 2, 2, 4), [2, 0, 3, 1]),
        (np.int64([0, 15, 7, 255]).reshape(1, 2, 2), [0, 15, 7, 255]),
    ],
)
def test_masks(array, expected):
    write_identity(*array.shape, dtype=array.dtype)
    np.save("x.npy", array)
    result("--input", "x.npy", "--mask", "mask.png")
    assert np.asarray(Image.open("mask.png")).ravel().tolist() == expected


def test_one_of_several_masks_must_be_named():
    Path("model.tflite").write_bytes(difference_model())
    np.savez("both.npz", x=X, y=Y)
    assert_refused([*RUN, "--input", "both.npz", "--mask", "m.png"], "several outputs", "a/b")
    result("--input", "both.npz", "--mask", "c=m.png", key="c")
    assert Image.open("m.png").size == (3, 2)


@pytest.mark.parametrize(
    ("dtype", "array"),
    [("float32", np.float64([0.1, -np.inf])), ("int32", np.int64([7, -8])), ("complex64", np.array([1j, 2], ">c8"))],
)
def test_an_array_is_converted_and_gains_a_batch_axis(dtype, array):
    write_identity(1, 2, dtype=dtype)
    np.save("x.npy", array)
    np.testing.assert_array_equal(result("--input", "x.npy"), array.astype(dtype)[None], strict=True)


def test_floats_for_a_quantized_input_are_ambiguous():
    write_identity(1, 2, dtype="int8", scale=(0.5, 0))
    np.save("x.npy", np.float32([1, 2]))
    assert_refused([*RUN, "--input", "x.npy"], "stored integers or the values")


def test_npz_files():
    Path("model.tflite").write_bytes(difference_model())
    np.savez_compressed("named.npz", y=Y, other=Y, x=X)
    np.savez("numbered.npz", X, Y)
    np.savez("one.npz", anything=Y)
    for files in (["named.npz"], ["numbered.npz"], ["one.npz", "x=named.npz"]):
        np.testing.assert_array_equal(result(*(f"--input={file}" for file in files), key="a/b"), X - Y)
    np.savez("unclear.npz", a=X, b=Y)
    assert_refused([*RUN, "--input", "unclear.npz"], "a.npy, b.npy")
    whole = Path("numbered.npz").read_bytes()
    for content in (whole[:-30], whole.replace(X.tobytes(), Y.tobytes())):
        Path("bad.npz").write_bytes(content)
        assert_refused([*RUN, "--input", "bad.npz"], "bad.npz", "damaged")


def test_npz_files_with_zip64(monkeypatch):
    Path("model.tflite").write_bytes(difference_model())
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)  # So that small files get the records of those above 4 GiB.
        np.savez("wide.npz", x=X, y=Y)
    assert b"PK\6\6" in Path("wide.npz").read_bytes()
    np.testing.assert_array_equal(result("--input", "wide.npz", key="a/b"), X - Y)


def test_outputs_keep_their_permissions_and_links():
    write_identity(1, 30, 40, 1)
    Path("out.npz").symlink_to("private.npz")
    for name in ("private.npz", "mask.png"):
        Path(name).touch(0o600)
    assert result("--input", "photo.png", "--range", "0,1", "--mask", "mask.png").shape == (1, 30, 40, 1)
    assert Path("out.npz").is_symlink()
    assert [Path(name).stat().st_mode & 0o777 for name in ("private.npz", "mask.png")] == [0o600] * 2


def test_an_outputs_name_cannot_leave_the_archive():
    write_identity(1, name="/../\x1b")
    np.save("x.npy", np.float32([1]))
    assert result("--input", "x.npy", key="/__/_x1b") == 1


def test_bench_takes_the_flags_of_benchmark_model():
    Path("model.tflite").write_bytes(difference_model())
    bench = ["bench", "--graph=model.tflite", "--num_runs=3", "--warmup_runs=0", "--num_threads=4", "--output=out.npz"]
    assert json.loads(command(*bench, "--json", "--input_layer_shape=1,5,3:1,5,3").stdout)["runs"] == 3
    assert np.load("out.npz")["c"].shape == (1, 5, 3)
    assert command(*bench, "--input_layer=y", "--input_layer_shape=4,2,3").returncode == 0
    assert np.load("out.npz")["c"].shape == (4, 2, 3)
    assert_refused([*bench, "--input_layer_shape=1,5,3"], "1 shapes for 2 inputs")
    assert_refused([*bench, "--input_layer_shape=1,x:1,"], "is not a shape")
