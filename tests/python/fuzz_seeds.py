"""Usage: fuzz_seeds.py FOLDER. Writes the tests' small models into FOLDER/model and /litertlm, and arrays into /npy."""

import io
import itertools
import sys
from pathlib import Path

import builtin_cases
import decoder_models
import lowering_cases
import numpy as np
import structure_models
import test_detection
import test_integers
import test_lstm
import test_special_ops
import test_types
import test_weights

MAX_BYTES = 16384


def models():
    yield from (lowering_cases.build(name)[1] for name in lowering_cases.CASES)
    yield from (structure_models.build(name)[1] for name in structure_models.CASES)
    yield from (test_integers.build(name)[0] for name in test_integers.CASES)
    yield from (builtin_cases.build(name).finish() for name in builtin_cases.CASES)
    # A quantized case and one other for each op.
    for _, cases in itertools.groupby(test_types.CASES, lambda case: (case[0], case[1][0] == "q")):
        yield test_types.build(*list(cases)[-1]).finish()
    for features, kind in itertools.product(test_lstm.FEATURES[::2], ["float", "int8"]):
        yield test_lstm.make_lstm(features, kind).finish()
    yield test_lstm.make_basic().finish()
    yield from (test_weights.float_ops((4, 64), *encoding, dequantize=False)[0] for encoding in test_weights.ENCODINGS)
    yield from (test_detection.suppression(0.5, 7, 0.5), test_detection.detector(), test_detection.detector("uint8"))
    b, outputs = test_special_ops.fourier((3, 9), [4, 8])
    yield b.finish(outputs)
    for name in ("AvgPool3D", "FlexMaxPool3D", "Resampler"):
        b = test_integers.Builder()
        inputs = [b.input(1, 4, 4, 3), b.input(1, 3, 3, 2)] if name == "Resampler" else [b.input(1, 4, 4, 4, 2)]
        yield b.finish(b.op(name, inputs, custom=test_special_ops.pool_options(name, (2, 2, 2), (1, 2, 1), "SAME")))


def language_models():
    sampler = b"".join(decoder_models.field(*each) for each in ((1, 2), (2, 3), (3, 0.9), (4, 0.7)))
    more = decoder_models.field(4, sampler) + decoder_models.field(9, decoder_models.field(1, 2))
    for chunks, bool_mask in (((), True), ((2,), False)):
        model = decoder_models.Decoder(4, chunks, layers=1, bool_mask=bool_mask, vocabulary=5).content()
        sections = [(decoder_models.METADATA, None, decoder_models.metadata("{{ 1 }}", ["x"], more))]
        yield decoder_models.container([*sections, (decoder_models.MODEL, "tf_lite_prefill_decode", model)])


def arrays():
    for dtype, shape in itertools.product(["<f4", ">i2", "?", ">c8", "<u8"], [(), (0, 2), (2, 3, 2)]):
        for order, version in (("C", (1, 0)), ("F", (2, 0))):
            np.lib.format.write_array(file := io.BytesIO(), np.ones(shape, dtype, order), version)
            yield file.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(file := io.BytesIO(), a=np.arange(6.0), b=np.eye(2))
        yield file.getvalue()


if __name__ == "__main__":
    for target, seeds in (("model", models()), ("litertlm", language_models()), ("npy", arrays())):
        (folder := Path(sys.argv[1], target)).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            if len(seed) <= MAX_BYTES:
                (folder / f"seed-{number}").write_bytes(seed)
