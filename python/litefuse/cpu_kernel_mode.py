"""Takes the place of ai_edge_litert.cpu_kernel_mode."""

import enum


class CpuKernelMode(enum.IntEnum):
    """LiteRT's sets of CPU kernels. With each of them, litefuse gives the answers of REFERENCE."""

    DELEGATE = 0
    REFERENCE = 1
    BUILTIN = 2
