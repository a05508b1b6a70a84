"""Holds non-max suppression against LiteRT. Scores take few values, so that there are many ties."""

import litefuse
import numpy as np
import pytest
from flatbuffers import flexbuffers
from interface_support import every_backend
from model_builder import ModelBuilder, as_batch, assert_same, litert_interpreter, record, run, schema

BOXES, CLASSES = 60, 5


def load(content, backend="cpu", **options):
    return litefuse.Interpreter(model_content=content, backend=backend, **options)


def suppression(sigma, limit, overlap):
    """Version 4 without a sigma. Without a limit, that is a third input."""
    b = ModelBuilder()
    inputs = [b.op("ABS", [b.input(BOXES, 4)], shape=(BOXES, 4)), b.input(BOXES)]
    inputs.append(b.input(dtype="int32") if limit is None else b.ints(limit))
    inputs += [b.constant(value, "float32") for value in (overlap, 0.2, sigma) if value is not None]
    name, count = ("NON_MAX_SUPPRESSION_V4", 2) if sigma is None else ("NON_MAX_SUPPRESSION_V5", 3)
    outputs = b.op(name, inputs, count=count, dtype="int32", shape=[1])
    b.graph.tensors[outputs[-1]].shape = []
    if sigma is not None:
        b.graph.tensors[outputs[1]].type = schema.TensorType.FLOAT32
    return b.finish(outputs)


def boxes_and_scores(seed):
    """Corners come in any order, and some boxes have no area."""
    random = np.random.RandomState(seed)
    return [random.randint(0, 9, (BOXES, 4)).astype(np.float32), random.randint(0, 6, BOXES).astype(np.float32) / 5]


@pytest.mark.parametrize("sigma", [None, 0, 0.5])
@pytest.mark.parametrize("limit", [0, 7, 100])
@pytest.mark.parametrize("overlap", [0, 0.5, 1])
def test_suppression_equals_litert(sigma, limit, overlap):
    content = suppression(sigma, limit, overlap)
    ours, theirs = load(content), litert_interpreter(content)
    for seed in range(5):
        assert_same(run(ours, boxes_and_scores(seed)), run(theirs, boxes_and_scores(seed)))


@every_backend
def test_suppression_with_a_run_time_limit(backend):
    content = suppression(0.5, None, 0.5)
    ours, theirs = load(content, backend), litert_interpreter(content)
    for limit in (3, 100, 1):
        inputs = [*boxes_and_scores(limit), np.array(limit, np.int32)]
        assert_same(run(ours, inputs), run(theirs, inputs))


def detector(dtype="float32", background=1, **changes):
    b = ModelBuilder()
    anchors = b.random.randint(30, 200, (BOXES, 4))
    inputs = [b.input(1, BOXES, 6, dtype=dtype), b.input(1, BOXES, CLASSES + background, dtype=dtype)]
    inputs.append(b.constant(anchors if dtype == "uint8" else anchors / 256, dtype))
    for index, scale, zero in zip(inputs, (0.02, 1 / 256, 1 / 256), (128, 0, 3), strict=True):
        if dtype == "uint8":
            b.graph.tensors[index].quantization = record("QuantizationParameters", scale=[scale], zeroPoint=[zero])
    options = {"max_detections": 8, "max_classes_per_detection": 1, "num_classes": CLASSES}
    options |= {"nms_score_threshold": 0.25, "nms_iou_threshold": 0.4}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0} | changes
    return b.finish(b.op("TFLite_Detection_PostProcess", inputs, count=4, custom=bytes(flexbuffers.Dumps(options))))


def predictions(seed, dtype="float32", background=1):
    random = np.random.RandomState(seed)
    offsets, scores = random.randint(0, 256, (1, BOXES, 6)), random.randint(0, 8, (1, BOXES, CLASSES + background)) * 32
    if dtype == "uint8":
        return [offsets.astype(dtype), scores.astype(dtype)]
    return [((offsets - 128) / 50).astype(dtype), (scores / 256).astype(dtype)]


FORMS = [
    {},
    {"max_classes_per_detection": 3},
    {"use_regular_nms": True},
    {"use_regular_nms": True, "detections_per_class": 1},
    {"use_regular_nms": True, "max_detections": 200},
]


@pytest.mark.parametrize("options", FORMS, ids=str)
@pytest.mark.parametrize(("dtype", "background"), [("float32", 0), ("float32", 1), ("uint8", 1)])
def test_detections_equal_litert(options, dtype, background):
    content = detector(dtype, background, **options)
    ours, theirs = load(content), litert_interpreter(content)
    for seed in range(5):
        inputs = predictions(seed, dtype, background)
        assert_same(run(ours, inputs), run(theirs, inputs))


@every_backend
def test_detector_takes_a_batch(backend):
    content, items = detector(), [predictions(seed) for seed in range(3)]
    expected = as_batch([run(litert_interpreter(content), item) for item in items])
    assert_same(run(load(content, backend, batch=3), as_batch(items)), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 2}, "6 scores for each box, but 2 classes"),
        ({"max_detections": -1}, "max_detections is -1"),
        ({"max_detections": 2**30, "max_classes_per_detection": 2**30}, "too large"),
        ({"nms_iou_threshold": 1.5}, "nms_iou_threshold is 1.5"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        load(detector(**options)).allocate_tensors()
