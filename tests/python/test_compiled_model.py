"""LiteRT's CompiledModel, on buffers that stay on the device."""

import numpy as np
import pytest
from ai_edge_litert import compiled_model as litert
from interface_support import difference_model
from litefuse import compiled_model as ours
from model_builder import ModelBuilder

VALUES = np.arange(4, dtype=np.float32)


def doubling_model():
    builder = ModelBuilder()
    return builder.finish(builder.op("MUL", [builder.input(1, 4), builder.constant(2, "float32")], shape=[1, 4]))


@pytest.mark.parametrize("content", [difference_model(), doubling_model()], ids=["signature", "none"])
def test_a_program_sees_the_same_as_with_litert(content):
    def program(module):
        model = module.CompiledModel.from_buffer(content, hardware_accel=module.HardwareAccelerator.CPU)
        signature = model.get_signature_by_index(0)
        key = signature["key"]
        inputs = {name: model.create_input_buffer_by_name(key, name) for name in signature["inputs"]}
        outputs = dict(zip(signature["outputs"], model.create_output_buffers(0), strict=True))
        for i, buffer in enumerate(inputs.values()):
            buffer.write(np.arange(np.prod(buffer.get_tensor_details()["shape"]), dtype=np.float32) * (i + 2))
        model.run_by_name(key, inputs, outputs)
        return (
            model.get_signature_list(),
            model.get_signature_index("absent"),
            model.get_input_tensor_details(key),
            model.get_output_tensor_details(key),
            model.get_output_buffer_requirements(0)["buffer_size"],
            [b.read(int(np.prod(b.get_tensor_details()["shape"])), np.float32) for b in outputs.values()],
        )

    np.testing.assert_equal(program(ours), program(litert))


@pytest.mark.parametrize("shares", [True, False])
def test_buffers_pass_from_model_to_model(shares):
    first = ours.CompiledModel.from_buffer(doubling_model())
    second = ours.CompiledModel.from_buffer(doubling_model(), environment=first.environment if shares else None)
    source, middle = first.create_input_buffers(0), first.create_output_buffers(0)
    source[0].write(VALUES)
    first.run_by_index(0, source, middle)
    second.run_by_index(0, middle, middle)
    first.close()
    np.testing.assert_array_equal(middle[0].read(4, np.float32), 4 * VALUES)
    if middle[0].__dlpack_device__() == (1, 0):
        np.testing.assert_array_equal(np.from_dlpack(middle[0]), [4 * VALUES])


def test_host_memory_is_read_and_written_at_each_run():
    model = ours.CompiledModel.from_buffer(doubling_model())
    model.resize_input_tensor(0, [2, 4], strict=False)
    source, result = np.zeros((2, 4), np.float32), np.zeros((2, 4), np.float32)
    buffers = [[ours.TensorBuffer.create_from_host_memory(array)] for array in (source, result)]
    for value in 1, 3:
        source[...] = value
        model.run_by_index(0, *buffers)
        assert (result == 2 * value).all()


def test_misuse_is_named():
    model = ours.CompiledModel.from_buffer(doubling_model())
    (source,), (result,) = model.create_input_buffers(0), model.create_output_buffers(0)
    for message, misuse in {
        "not 5 of float32": lambda: source.write(np.zeros(5, np.float32)),
        "not 4 of int32": lambda: source.read(4, np.int32),
        "there is no 1": lambda: model.create_input_buffers(1),
        "0 buffers": lambda: model.run_by_index(0, [], [result]),
        "only -1": lambda: model.resize_input_tensor(0, [2, 4]),
        "destroyed": lambda: (source.destroy(), model.run_by_index(0, [source], [result])),
        "closed": lambda: (model.close(), model.create_input_buffers(0)),
    }.items():
        with pytest.raises((ValueError, RuntimeError), match=message):
            misuse()
