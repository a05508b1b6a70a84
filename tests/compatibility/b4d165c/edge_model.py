"""Generates a .tflite model that needs no download: one convolution that finds the edges in a picture."""

from collections.abc import Sequence

import flatbuffers
import numpy as np

SIZE = 256
CONV_2D, CONV_2D_OPTIONS = 3, 1

# A table's fields by their ids in LiteRT's schema, each with the builder's name for its type.
Fields = dict[int, tuple[str, int]]


def edge_model() -> bytes:
    """From float32 [1, SIZE, SIZE, 3] to the Laplacian of the colours' sum, float32 [1, SIZE, SIZE, 1]."""
    builder = flatbuffers.Builder()

    def table(fields: Fields) -> tuple[str, int]:
        builder.StartObject(max(fields, default=0) + 1)
        for slot, (kind, value) in fields.items():
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return "UOffsetTRelative", builder.EndObject()

    def tables(*items: Fields) -> tuple[str, int]:
        offsets = [table(item)[1] for item in items]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return "UOffsetTRelative", builder.EndVector()

    def integers(*values: int) -> tuple[str, int]:
        return "UOffsetTRelative", builder.CreateNumpyVector(np.array(values, np.int32))

    def buffer(values: Sequence[float]) -> Fields:
        return {0: ("UOffsetTRelative", builder.CreateByteVector(np.array(values, np.float32).tobytes()))}

    def tensor(name: str, shape: Sequence[int], buffer_index: int = 0) -> Fields:
        return {0: integers(*shape), 2: ("Uint32", buffer_index), 3: ("UOffsetTRelative", builder.CreateString(name))}

    laplacian = [tap for tap in (0, -1, 0, -1, 4, -1, 0, -1, 0) for _colour in range(3)]
    tensors = tables(
        tensor("picture", (1, SIZE, SIZE, 3)),
        tensor("filter", (1, 3, 3, 3), 1),
        tensor("bias", (1,), 2),
        tensor("edges", (1, SIZE, SIZE, 1)),
    )
    strides = table({1: ("Int32", 1), 2: ("Int32", 1)})
    ops = tables({1: integers(0, 1, 2), 2: integers(3), 3: ("Uint8", CONV_2D_OPTIONS), 4: strides})
    subgraphs = tables({0: tensors, 1: integers(0), 2: integers(3), 3: ops})
    codes = tables({0: ("Int8", CONV_2D), 3: ("Int32", CONV_2D)})
    _, model = table({0: ("Uint32", 3), 1: codes, 2: subgraphs, 4: tables({}, buffer(laplacian), buffer([0]))})
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output())
