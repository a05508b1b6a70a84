"""Takes the place of ai_edge_litert.hardware_accelerator."""

import enum


class HardwareAccelerator(enum.IntFlag):
    """LiteRT's kinds of processors. Whichever is named, litefuse takes its own `backend` and `device`."""

    CPU = 1
    GPU = 2
    NPU = 4
