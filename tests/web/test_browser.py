"""The JavaScript package and the page, in headless Chromium. `scripts/cross web` builds them and runs this.

LITEFUSE_WEB_MODELS may name further .tflite files, with colons between them, to hold against LiteRT.
"""

import base64
import functools
import http.server
import io
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from model_builder import RELU6, SAME, ModelBuilder, record, run
from PIL import Image
from playwright.sync_api import expect, sync_playwright

SITE = Path(os.environ.get("LITEFUSE_WEB_SITE", Path(__file__).parents[2] / "build-web/site"))
PATIENCE_MS = 300_000  # Without a GPU, Chromium runs WebGPU on the CPU.

# What every script below may use. Arrays travel as base64.
PRELUDE = """
const { loadModel, requestDevice, LitefuseError } = await import("/litefuse/index.js");
const bytesOf = (text) => Uint8Array.fromBase64(text);
const textOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength).toBase64();
const failure = (promise) => promise.then(
  () => "it succeeded", (e) => `${e instanceof LitefuseError} ${e.code}: ${e.message}`);
"""


@pytest.fixture(scope="module")
def address():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    flags = ["--enable-unsafe-webgpu", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 900, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    uncaught = []
    page.on("pageerror", lambda error: uncaught.append(error))
    yield page
    page.close()
    assert not uncaught


@pytest.fixture
def script(page, address):
    """Runs the body of an asynchronous function, in which the keyword arguments are variables."""
    page.goto(address + "litefuse/")

    def evaluate(body, **values):
        return page.evaluate(f"async ({{ {', '.join(values)} }}) => {{ {PRELUDE} {body} }}", values)

    return evaluate


def text_of(content):
    return base64.b64encode(content.tobytes() if isinstance(content, np.ndarray) else content).decode()


def small_network(quantized):
    """Three convolutions with odd numbers of channels, so that no tensor fills whole words."""
    builder = ModelBuilder()

    def activation(tensor, scale):
        if quantized:
            parameters = record("QuantizationParameters", scale=[scale], zeroPoint=[-7])
            builder.graph.tensors[tensor].quantization = parameters
        return tensor

    dtype = "int8" if quantized else "float32"
    x, scale, channels = activation(builder.input(1, 15, 15, 3, dtype=dtype), 0.02), 0.02, 3
    for outputs, stride in [(9, 1), (16, 2), (5, 3)]:
        shape = (outputs, 3, 3, channels)
        weights = builder.quantized(*shape, axis=0) if quantized else builder.weights(*shape)
        bias = builder.weights(outputs)
        if quantized:
            scales = [scale * each for each in builder.graph.tensors[weights].quantization.scale]
            parameters = record("QuantizationParameters", scale=scales, zeroPoint=[0] * outputs)
            bias = builder.constant(builder.random.randint(-999, 999, outputs), "int32", quantization=parameters)
        options = {
            "padding": SAME,
            "strideW": stride,
            "strideH": stride,
            "fusedActivationFunction": RELU6 * (stride < 3),
        }
        scale, channels = 0.05 if stride < 3 else 0.6, outputs
        x = activation(builder.op("CONV_2D", [x, weights, bias], "Conv2D", dtype=dtype, **options), scale)
    return builder.finish(x)


def lookup_model():
    """Gives table[index] + offset."""
    builder = ModelBuilder()
    index, offset = builder.input(3, dtype="int32"), builder.input(3)
    table = builder.constant([10, 20, 30, 40], "float32")
    return builder.finish(builder.op("ADD", [builder.op("GATHER", [table, index], "Gather"), offset], "Add"))


def assert_matches_litert(script, content, precision="f32", tolerance=1e-4):
    """Integer outputs must equal those of LiteRT's reference kernels."""
    kernels = "AUTO" if b"Convolution2DTransposeBias" in content else "BUILTIN_REF"
    theirs = litert.Interpreter(model_content=content, experimental_op_resolver_type=litert.OpResolverType[kernels])
    random, details = np.random.RandomState(0), theirs.get_input_details()
    draw = lambda d: random.rand(*d["shape"]) * (1 if d["dtype"] == np.float32 else 255)  # noqa: E731
    runs = [[draw(detail).astype(np.float32).astype(detail["dtype"]) for detail in details] for _ in range(2)]
    results = script(
        """
        const model = await loadModel(bytesOf(content), { precision });
        const kinds = { float32: Float32Array, int8: Int8Array, uint8: Uint8Array, int32: Int32Array };
        const arrays = (texts) => texts.map((text, i) => new kinds[model.inputs[i].type](bytesOf(text).buffer));
        const results = await Promise.all(runs.map((texts) => model.run(arrays(texts))));
        return results.map((result) =>
          model.outputs.map(({ name, type, shape }) => [textOf(result[name]), type, shape]));
        """,
        content=text_of(content),
        precision=precision,
        runs=[[text_of(array) for array in inputs] for inputs in runs],
    )
    for inputs, outputs in zip(runs, results, strict=True):
        for expected, (text, dtype, shape) in zip(run(theirs, inputs), outputs, strict=True):
            actual = np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            if expected.dtype.kind == "f":
                assert np.linalg.norm(actual - expected) <= tolerance * max(np.linalg.norm(expected), 1e-3)
            else:
                np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-5), ("f16", 1e-2)])
def test_a_float_model_matches_litert(script, precision, tolerance):
    assert_matches_litert(script, small_network(quantized=False), precision, tolerance)


def test_a_quantized_model_equals_litert(script):
    assert_matches_litert(script, small_network(quantized=True))


FURTHER_MODELS = [Path(path) for path in os.environ.get("LITEFUSE_WEB_MODELS", "").split(os.pathsep) if path]


@pytest.mark.parametrize("path", [SITE / "selfie_segmentation.tflite", *FURTHER_MODELS], ids=lambda path: path.stem)
def test_a_real_model_matches_litert(script, path):
    assert_matches_litert(script, path.read_bytes(), tolerance=5e-4)


def test_gpu_buffers_on_a_device_with_default_limits(script):
    result = script(
        """
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        const model = await loadModel(new Blob([bytesOf(content)]), { device, batch: 2 });
        const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
        const [offset, sum] = [0, 1].map(() => device.createBuffer({ size: 24, usage }));
        device.queue.writeBuffer(offset, 0, Float32Array.of(1, 2, 3, 4, 5, 6));
        const index = Int32Array.of(3, 0, 1, 2, 2, 0);
        const left = await model.run({ t0: index, t1: offset }, sum);
        const again = await model.run([index, sum]);
        return [Object.keys(left), model.outputs[0].shape, [...Object.values(again)[0]]];
        """,
        content=text_of(lookup_model()),
    )
    assert result == [[], [2, 3], [81, 22, 43, 64, 65, 26]]


def test_faults_are_exceptions_that_name_their_cause(script):
    stateful = ModelBuilder()
    stateful_model = stateful.finish(stateful.op("ADD", [stateful.input(1), stateful.variable(1)], "Add"))
    messages = script(
        """
        const device = await requestDevice();
        const model = await loadModel(bytesOf(content), { device });
        const [index, offset] = [Int32Array.of(0, 1, 2), new Float32Array(3)];
        const foreign = (await requestDevice()).createBuffer({ size: 12, usage: GPUBufferUsage.COPY_SRC });
        const messages = {
          "input: cannot read missing.tflite: the server answers with status 404": loadModel("missing.tflite"),
          "input: the model in memory": loadModel(bytesOf(content).subarray(0, 99), { device }),
          "input: the model in memory: it has state": loadModel(bytesOf(stateful), { device }),
          'input: there is no precision "f64"': loadModel(bytesOf(content), { device, precision: "f64" }),
          'input: there is no option "precison"': loadModel(bytesOf(content), { precison: "f16" }),
          "input: the model has 2 inputs, but 1 were given": model.run(index),
          'input: the model has no input "x"': model.run({ x: index }),
          "takes a Float32Array or a GPUBuffer, not Int32Array": model.run([index, index]),
          "takes 3 values, not 4": model.run([index, new Float32Array(4)]),
          "lacks the usage COPY_DST": model.run([index, offset], foreign),
          "device: WebGPU cannot run the model: ": model.run([index, foreign]),
          "GATHER": model.run([Int32Array.of(0, 4, 0), offset]),
          "it succeeded": model.run([index, offset]),
        };
        const results = await Promise.all(
          Object.entries(messages).map(async ([words, work]) => [words, await failure(work)]));
        device.destroy();
        await device.lost;
        results.push(["device: the GPU device was lost", await failure(model.run([index, offset]))]);
        model.dispose();
        return [...results, ["disposed", await failure(model.run([index, offset]))]];
        """,
        content=text_of(lookup_model()),
        stateful=text_of(stateful_model),
    )
    for words, message in messages:
        assert words in message
        assert message.startswith("true ") or words == "it succeeded"


def test_a_browser_without_webgpu_is_told_so(page, address):
    page.add_init_script("delete Navigator.prototype.gpu")
    page.goto(address)
    expect(page.get_by_role("alert")).to_contain_text("needs WebGPU, which this browser does not have")


def sharpness(pixels):
    return np.abs(np.diff(pixels.astype(float), axis=1)).mean()


def test_the_page_blurs_a_photo_and_the_camera(page, address):
    requests = []
    page.context.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.locator("#time")).to_contain_text("ms a frame")
    page.screenshot(path=SITE.parent / "screenshot.png")
    shown = Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("L")
    after, before = np.asarray(shown), np.asarray(Image.open(SITE / "grace_hopper.jpg").convert("L").resize(shown.size))
    height, width = after.shape
    face = np.s_[height // 4 : height // 2, width * 2 // 5 : width * 3 // 5]
    flag = np.s_[height // 8 : height // 2, width // 20 : width // 6]
    assert sharpness(after[face]) > 0.7 * sharpness(before[face])
    assert sharpness(after[flag]) < 0.4 * sharpness(before[flag])

    def drop(name, content):
        transfer = page.evaluate_handle(
            """([name, text]) => {
              const transfer = new DataTransfer();
              transfer.items.add(new File([Uint8Array.fromBase64(text)], name));
              return transfer;
            }""",
            [name, text_of(content)],
        )
        page.dispatch_event("body", "drop", {"dataTransfer": transfer})

    drop("<b>notes.txt", b"no picture")
    expect(page.get_by_role("alert")).to_contain_text("<b>notes.txt is not a picture")
    Image.new("RGB", (90, 70)).save(photo := io.BytesIO(), "PNG")
    drop("photo.png", photo.getvalue())
    expect(page.locator("#person")).to_have_attribute("width", "90")
    page.get_by_text("Use the camera").click()
    expect(page.locator("#person")).to_have_attribute("width", "640")
    page.get_by_text("Stop the camera").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    assert [url for url in requests if not url.startswith(address)] == []
