"""Takes the place of ai_edge_litert.cpu_options."""

from dataclasses import dataclass

from .cpu_kernel_mode import CpuKernelMode

__all__ = ["CpuKernelMode", "CpuOptions"]


@dataclass
class CpuOptions:
    """Options of LiteRT's CPU kernels. They have no effect here."""

    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""
