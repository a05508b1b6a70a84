"""Takes the place of ai_edge_litert.options."""

from types import SimpleNamespace

from .cpu_options import CpuKernelMode, CpuOptions
from .gpu_options import GpuOptions
from .hardware_accelerator import HardwareAccelerator

__all__ = [
    "CpuKernelMode",
    "CpuOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
]


class QualcommOptions(SimpleNamespace):
    """Takes any option of that NPU, with no effect."""


class IntelOpenVinoOptions(SimpleNamespace):
    """Takes any option of that NPU, with no effect."""


class Options:
    """LiteRT's options for a compilation."""

    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        self.qualcomm_options = qualcomm_options or QualcommOptions()
        self.intel_openvino_options = intel_openvino_options or IntelOpenVinoOptions()

    @classmethod
    def create(cls) -> "Options":
        return cls()
