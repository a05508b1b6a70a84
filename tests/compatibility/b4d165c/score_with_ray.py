"""Scores a folder of images with Ray Data, with one interpreter for each GPU, and writes each best class as CSV.

Needs `pip install "ray[data]" pillow`. It joins the cluster that RAY_ADDRESS names, and otherwise starts one here.
"""

import argparse
from pathlib import Path
from typing import Any

import litefuse
import numpy as np
import ray

Batch = dict[str, np.ndarray]


class Scorer:
    """Ray makes one in each worker, which sees only its own GPU. The model takes float RGB images."""

    def __init__(self, model: bytes, batch: int, low: float, high: float) -> None:
        self.interpreter = litefuse.Interpreter(model_content=model, batch=batch, precision="f32_f16")
        self.pixels = np.zeros(self.interpreter.get_input_details()[0]["shape"], np.float32)
        self.low, self.step = low, (high - low) / 255

    def __call__(self, images: Batch) -> Batch:
        # A short batch is padded, since another shape would compile again.
        count = len(images["path"])
        self.pixels[:count] = images["image"] * np.float32(self.step) + self.low
        scores = next(iter(self.interpreter(self.pixels).values()))[:count].reshape(count, -1)
        return {"path": images["path"], "class": scores.argmax(1), "score": scores.max(1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", help="A folder that every node can read")
    parser.add_argument("results", help="A folder for the CSV files")
    parser.add_argument("--range", type=float, nargs=2, required=True, help="What black and white become, as in 0 1")
    parser.add_argument("--batch", type=int, default=64)
    arguments = parser.parse_args()

    model = arguments.model.read_bytes()
    _, height, width, _ = litefuse.Interpreter(model_content=model, backend="cpu").get_input_details()[0]["shape"]
    ray.init()
    gpus = int(ray.cluster_resources().get("GPU", 0))
    resources: dict[str, Any] = {"num_gpus": 1} if gpus else {"num_cpus": 1}
    images = ray.data.read_images(arguments.images, size=(int(height), int(width)), mode="RGB", include_paths=True)
    images.map_batches(
        Scorer,
        fn_constructor_args=(model, arguments.batch, *arguments.range),
        batch_size=arguments.batch,
        compute=ray.data.ActorPoolStrategy(size=max(gpus, 1)),
        **resources,
    ).write_csv(arguments.results)


if __name__ == "__main__":
    main()
