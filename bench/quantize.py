"""Converts a float image model to integers with Google's ai-edge-quantizer, calibrated on crops of a photo."""

import argparse
import tempfile
from pathlib import Path

from suite import crops, get_model, get_photo, store

CALIBRATION_IMAGES = 8
# The quantizer's recipes, by the name that ends a converted model's.
RECIPES = {
    "int8": "static_wi8_ai8",
    "int16": "static_wi8_ai16",
    "dynamic": "dynamic_wi8_afp32",
    "weights4": "weight_only_wi4_afp32",
}


def convert(model: Path, kind: str, folder: Path, photo: Path | None = None) -> bytes:
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_quantizer import quantizer, recipe

    converter = quantizer.Quantizer(str(model), getattr(recipe, RECIPES[kind])())
    ranges = None
    if converter.need_calibration:
        interpreter = Interpreter(str(model))
        [(signature, ends)] = interpreter.get_signature_list().items()
        shape = interpreter.get_input_details()[0]["shape"]
        images = crops(get_photo(photo, folder), (CALIBRATION_IMAGES, *shape[1:]))
        ranges = converter.calibrate({signature: [{ends["inputs"][0]: image[None]} for image in images]})
    return bytes(converter.quantize(ranges).quantized_model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model of the suite, such as mobilenet_v2, or a path")
    parser.add_argument("--kind", choices=list(RECIPES), default="int8")
    parser.add_argument(
        "--models", type=Path, default=Path(__file__).parents[1] / "build/bench", help="where it is written"
    )
    parser.add_argument("--photo", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source = get_model(args.model, args.models, Path(scratch))
        target = args.models / f"{source.stem}_{args.kind}.tflite"
        store(target, convert(source, args.kind, args.models, args.photo))
    print(target)


if __name__ == "__main__":
    main()
