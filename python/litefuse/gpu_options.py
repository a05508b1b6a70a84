"""Takes the place of ai_edge_litert.gpu_options."""

from dataclasses import dataclass


@dataclass
class GpuOptions:
    """Options of LiteRT's GPU accelerator. `enforce_f32` overrides LITEFUSE_PRECISION; the others have no effect."""

    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False
