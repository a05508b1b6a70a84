"""Blurs the background of a portrait with MediaPipe's selfie segmenter, and prints the device and the latency."""

import argparse
import io
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import litefuse
import numpy as np
from edge_model import edge_model
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from sample_files import PORTRAIT, SEGMENTER, fetch


def drawn_portrait() -> Image.Image:
    picture = Image.new("RGB", (512, 512), "steelblue")
    draw = ImageDraw.Draw(picture)
    draw.ellipse((76, 330, 436, 760), "darkslategray")
    draw.ellipse((166, 100, 346, 340), "tan")
    return picture


def load_photo(path: Path | None, downloads: Path) -> Image.Image:
    content = None if path else fetch(PORTRAIT, downloads)
    if not path and not content:
        print("Using a drawing in place of the portrait.")
        return drawn_portrait()
    return ImageOps.exif_transpose(Image.open(path or io.BytesIO(content or b""))).convert("RGB")


def predict_mask(interpreter: litefuse.Interpreter, photo: Image.Image) -> Image.Image:
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    _, height, width, _ = source["shape"].tolist()
    pixels = np.asarray(photo.resize((width, height)), np.float32)[np.newaxis] / 255

    def run() -> NDArray[Any]:
        interpreter.set_tensor(source["index"], pixels)
        interpreter.invoke()
        return interpreter.get_tensor(result["index"])

    mask = run()
    seconds: list[float] = []
    while len(seconds) < 5 or sum(seconds) < 0.5:
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    print(f"Latency: {statistics.median(seconds) * 1e3:.3f} ms from array to array, the median of {len(seconds)} runs")
    return Image.fromarray(np.uint8(np.clip(mask[0, :, :, 0], 0, 1) * 255)).resize(photo.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="default: a public-domain portrait")
    parser.add_argument("--output", type=Path, default=Path("litefuse-demo.png"), help="default: %(default)s")
    parser.add_argument("--downloads", type=Path, default=Path("build/downloads"), help="where downloads are kept")
    args = parser.parse_args()

    photo = load_photo(args.photo, args.downloads)
    segmenter = fetch(SEGMENTER, args.downloads)
    if not segmenter:
        print("Running a small generated edge detector in place of the segmenter.")
    interpreter = litefuse.Interpreter(model_content=segmenter or edge_model())
    print(f"Device:  {interpreter.device} ({interpreter.backend}, {interpreter.precision})", flush=True)
    mask = predict_mask(interpreter, photo)

    blurred = photo.filter(ImageFilter.GaussianBlur(max(photo.size) / 40))
    both = Image.new("RGB", (2 * photo.width, photo.height))
    both.paste(photo)
    both.paste(Image.composite(photo, blurred, mask) if segmenter else mask, (photo.width, 0))
    both.save(args.output)
    print(f"Wrote {args.output}: the photo on the left, and the result on the right")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"error: {error}")
