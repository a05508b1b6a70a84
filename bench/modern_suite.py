"""Six networks from `transformers`: the files that litefuse runs, and the originals that PyTorch runs."""

import json
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from case import Case, distance

FOLDER = Path(__file__).parent / "modern"
# The input of each. BERT takes token ids, and the others floats.
INPUT_SHAPES = {
    "convnext_tiny": (3, 224, 224),
    "swin_tiny": (3, 224, 224),
    "bert_base": (384,),
    "whisper_tiny_encoder": (80, 3000),
    "segformer_b0": (3, 512, 512),
    "depth_anything_small": (3, 518, 518),
}
NOISE = 4_000_037  # A prime, so that no two rows of a matrix are equal.


def refill(name: str) -> bytes:
    """Gives a model its seeded weights.

    The archive holds an index, and litert-torch's file with each large constant zeroed. An entry of the index has a
    constant's offset, bytes and type, and the mean and deviation of its values.
    """
    with lzma.open(FOLDER / f"{name}.tflite.hollow.xz") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = bytearray(file.read())
    for offset, size, dtype, mean, deviation in index:
        constant = np.frombuffer(data, dtype, size // np.dtype(dtype).itemsize, offset)
        noise = np.random.RandomState(offset % 2**32).standard_normal(min(constant.size, NOISE))
        constant[:] = np.resize((mean + deviation * noise).astype(dtype), constant.size)
    return bytes(data)


def draw_input(name: str, random: np.random.RandomState) -> np.ndarray:
    shape = (1, *INPUT_SHAPES[name])
    if len(shape) == 2:
        return random.randint(0, 30000, shape).astype(np.int32)
    return random.standard_normal(shape).astype(np.float32)


@dataclass
class SampledCase(Case):
    """`expected` is a sample of LiteRT's first output. The generator that drew the input then draws its positions."""

    def error(self, actual: list[np.ndarray], outputs: list[int]) -> float:
        random = np.random.RandomState(0)
        draw_input(self.model.stem, random)
        positions = random.randint(0, actual[0][0].size, self.expected[0].size)
        return max(distance(item.ravel()[positions], self.expected[0]) for item in actual[0])


def make_case(name: str, model: Path, batch: int) -> SampledCase:
    x = draw_input(model.stem, np.random.RandomState(0))
    return SampledCase(name, model, batch, x, [np.load(FOLDER / f"{model.stem}.npy")])


def original(name: str) -> Any:
    """The PyTorch module, with random weights of its own. Its first output is the one that counts."""
    import torch
    import transformers as t

    torch.manual_seed(0)
    networks = {
        "convnext_tiny": lambda: t.ConvNextForImageClassification(
            t.ConvNextConfig(num_labels=1000, layer_scale_init_value=0.5)
        ),
        "swin_tiny": lambda: t.SwinForImageClassification(t.SwinConfig(num_labels=1000)),
        "bert_base": lambda: t.BertModel(t.BertConfig()),
        "whisper_tiny_encoder": lambda: t.WhisperModel(t.WhisperConfig()).encoder,
        "segformer_b0": lambda: t.SegformerForSemanticSegmentation(t.SegformerConfig(num_labels=150)),
        "depth_anything_small": lambda: t.DepthAnythingForDepthEstimation(
            t.DepthAnythingConfig(initializer_range=0.05)
        ),
    }
    base: Any = torch.nn.Module

    class FirstOutput(base):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = networks[name]()

        def forward(self, x: Any) -> Any:
            return self.network(x)[0]

    return FirstOutput().eval()
