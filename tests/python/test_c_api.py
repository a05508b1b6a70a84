"""The shared library, as another language calls it."""

import ctypes
import subprocess
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p

import numpy as np
import pytest
from interface_support import BUILD, counter_model, difference_model, needs_build, running_sum, sample
from model_builder import ModelBuilder

pytestmark = needs_build
INVALID_ARGUMENT = 1
PUBLIC_NAMES = """devices( find_device( set_cache_folder( TensorInfo:: Options:: InterruptScope:: Model::
    DeviceContext:: TensorBuffer:: Session:: cuda_interop:: diagnostics:: lm:: experimental::GraphBuilder::""".split()


class Api:
    """Its attributes are the functions, less their prefix. Plain ints are passed as size_t."""

    def __init__(self):
        self.library = ctypes.CDLL(str(BUILD / "liblitefuse.so"))

    def __getattr__(self, name):
        def call(*arguments, gives=ctypes.c_int):
            function = getattr(self.library, f"litefuse_{name}")
            function.restype = gives
            return function(*(c_size_t(each) if isinstance(each, int) else each for each in arguments))

        return call

    def make(self, name, *arguments):
        made = c_void_p()
        assert getattr(self, name)(*arguments, byref(made)) == 0, self.last_error(gives=c_char_p)
        return made

    def open(self, content):
        model, options = self.make("model_from_bytes", content, len(content)), self.make("options_create")
        assert self.options_set(options, b"backend", b"cpu") == 0
        session = self.make("session_create", model, options)
        self.model_destroy(model)
        self.options_destroy(options)
        return session

    def run(self, session, *inputs):
        for index, array in enumerate(inputs):
            assert self.session_set_input(session, index, array.tobytes(), array.nbytes) == 0
        assert self.session_run(session) == 0
        tensor = c_void_p(self.session_output(session, 0, gives=c_void_p))
        shape = [self.tensor_extent(tensor, axis, gives=c_int64) for axis in range(self.tensor_rank(tensor))]
        output = np.empty(shape, np.float32)
        assert self.session_get_output(session, 0, c_void_p(output.ctypes.data), self.tensor_bytes(tensor)) == 0
        return output


@pytest.fixture
def api():
    return Api()


def test_a_resize_shows_in_a_tensor_that_is_held(api):
    session = api.open(difference_model())
    tensor = c_void_p(api.session_input(session, 1, gives=c_void_p))
    assert (api.tensor_name(tensor, gives=c_char_p), api.tensor_type(tensor), api.tensor_bytes(tensor)) == (b"y", 0, 24)
    shape = (c_int64 * 3)(1, 5, 3)
    shapes = (c_void_p * 2)(*[ctypes.addressof(shape)] * 2)
    assert api.session_resize_inputs(session, 2, (c_size_t * 2)(3, 3), shapes) == 0
    assert api.tensor_bytes(tensor) == 60
    x = sample(0, (1, 5, 3))
    np.testing.assert_array_equal(api.run(session, x, -x), np.maximum(x, 0) * 4)
    api.session_destroy(session)


def test_buffers_pass_between_sessions(api):
    content, x = difference_model(), sample(0)
    first, model = api.open(content), api.make("model_from_bytes", content, len(content))
    second = api.make("session_create_beside", first, model, None)
    pinned, between = (api.make("buffer_create", first, x.nbytes, kind) for kind in (1, 0))
    ctypes.memmove(api.make("buffer_host_memory", pinned), x.ctypes.data, x.nbytes)
    assert api.buffer_host_memory(between, byref(c_void_p())) == INVALID_ARGUMENT
    assert api.session_bind_input(api.open(content), 0, between) == INVALID_ARGUMENT
    for session, source, result in ((first, pinned, between), (second, between, pinned)):
        assert api.session_bind_input(session, 0, source) == api.session_bind_output(session, 0, result) == 0
        assert api.session_start(session) == 0
    api.buffer_destroy(between)
    assert api.session_wait(second) == 0
    output = np.empty_like(x)
    assert api.buffer_read(pinned, c_void_p(output.ctypes.data), api.buffer_size(pinned)) == 0
    np.testing.assert_array_equal(output, np.maximum(x, 0) * 4)


def test_a_resize_resets_variable_tensors(api):
    builder = ModelBuilder()
    x = builder.input(1, 2, 1)
    session = api.open(builder.finish(running_sum(builder, x)))
    first_sums = []
    for steps in (2, 2, 3, 3, 2):
        shape = (c_int64 * 3)(1, steps, 1)
        assert api.session_resize_inputs(session, 1, (c_size_t * 1)(3), (c_void_p * 1)(ctypes.addressof(shape))) == 0
        first_sums.append(api.run(session, np.ones((1, steps, 1), np.float32)).flat[0])
    assert first_sums == [1, 3, 1, 4, 1]
    api.session_destroy(session)


def test_signatures_share_state_and_outlive_their_session(api):
    content = counter_model()
    model = api.make("model_from_bytes", content, len(content))
    assert [api.model_signature_key(model, i, gives=c_char_p) for i in range(3)] == [b"add", b"double", None]
    api.model_destroy(model)
    session = api.open(content)
    double = api.make("session_signature", session, b"double")
    assert api.run(session, np.float32([1, 2])).tolist() == [11, 22]
    api.session_destroy(session)
    assert api.session_reset_all_variables(double) == 0
    assert api.run(double).tolist() == [22, 44]
    assert api.session_reset_state(double) == 0
    assert api.run(double).tolist() == [20, 40]
    api.session_destroy(double)


def test_failures_name_their_cause(api):
    session, options, made = api.open(difference_model()), api.make("options_create"), c_void_p(1)
    for name, arguments, cause in [
        ("model_from_file", [b"/no/model", byref(made)], b"/no/model"),
        ("model_from_bytes", [None, 5, byref(made)], b"is null"),
        ("options_set", [options, b"batch", b"1.5"], b"not a valid number"),
        ("session_create", [None, None, byref(made)], b"the model is null"),
        ("session_signature", [session, b"other", byref(made)], b'the model has "main"'),
        ("session_set_input", [session, 0, b"four", 4], b"takes 24 bytes"),
        ("session_set_input", [session, 2, b"four", 4], b"there is no input 2"),
        ("session_resize_inputs", [session, 0, None, None], b"has 2 inputs"),
        ("session_run", [None], b"the session is null"),
    ]:
        assert getattr(api, name)(*arguments) == INVALID_ARGUMENT
        assert cause in api.last_error(gives=c_char_p)
    assert made.value is None
    assert api.session_input(session, 2, gives=c_void_p) is None
    api.session_destroy(session)
    api.options_destroy(options)


@pytest.mark.parametrize(
    ("library", "public"),
    [
        (
            "liblitefuse.so",
            ("litefuse_", *(f"litefuse::{name}" for name in PUBLIC_NAMES)),
        ),
        ("liblitefuse_delegate.so", ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate")),
    ],
)
def test_only_the_public_api_is_exported(library, public):
    listing = subprocess.check_output(["nm", "-DCj", "--defined-only", BUILD / library], text=True).splitlines()
    assert [symbol for symbol in listing if not symbol.startswith(public)] == []
    assert all(any(symbol.startswith(prefix) for symbol in listing) for prefix in public)
