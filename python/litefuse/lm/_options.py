"""LiteRT-LM's plain types, and what litefuse makes of its options."""

import enum
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .. import _native


class ContextLengthError(ValueError, RuntimeError):
    """The tokens do not fit the KV cache. The conversation or session is as it was before the call."""


class Backend:
    """LiteRT-LM's choice of hardware. With CPU() and with GPU(), litefuse takes the fastest device present."""

    CPU: ClassVar[type["CPU"]]
    GPU: ClassVar[type["GPU"]]
    NPU: ClassVar[type["NPU"]]

    def get_name(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True, kw_only=True)
class CPU(Backend):
    thread_count: int | None = None


@dataclass(frozen=True, kw_only=True)
class GPU(Backend):
    gpu_decode_steps_per_sync: int | None = None


@dataclass(frozen=True, kw_only=True)
class NPU(Backend):
    litert_dispatch_lib_dir: str | None = None

    def __post_init__(self) -> None:
        raise NotImplementedError("litefuse does not run on NPUs; use Backend.GPU()")


Backend.CPU, Backend.GPU, Backend.NPU = CPU, GPU, NPU


class ActivationDataType(enum.IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    INT16 = 2
    INT8 = 3


class LogSeverity(enum.IntEnum):
    VERBOSE = 0
    DEBUG = 1
    INFO = 2
    WARNING = 3
    ERROR = 4
    FATAL = 5
    SILENT = 1000


def set_min_log_severity(severity: LogSeverity) -> None:
    """Has no effect, as litefuse writes no log."""
    LogSeverity(severity)


@dataclass
class SamplerConfig:
    """As in LiteRT-LM, what is left out is top_k=1, which is greedy, top_p=0.95, temperature=1 and seed=0."""

    top_k: int | None = None
    top_p: float | None = None
    temperature: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.top_k is not None and self.top_k <= 0:
            raise ValueError(f"top_k is {self.top_k}; it must be positive")
        if self.top_p is not None and not 0 <= self.top_p <= 1:
            raise ValueError(f"top_p is {self.top_p}; it must be from 0 to 1")
        if self.temperature is not None and not self.temperature >= 0:
            raise ValueError(f"the temperature is {self.temperature}; it must be 0 or more")


@dataclass
class ThinkingConfig:
    """`enable_thinking` goes to the chat template. Thoughts stay in the reply's text, and take no budget."""

    enable_thinking: bool = True
    thinking_token_budget: int = -1

    def __post_init__(self) -> None:
        if self.enable_thinking and self.thinking_token_budget >= 0:
            raise NotImplementedError("litefuse.lm does not support thinking_token_budget")


@dataclass
class BenchmarkInfo:
    init_time_in_second: float = 0
    time_to_first_token_in_second: float = 0
    last_prefill_token_count: int = 0
    last_prefill_tokens_per_second: float = 0
    last_decode_token_count: int = 0
    last_decode_tokens_per_second: float = 0


@dataclass
class Responses:
    texts: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    token_lengths: list[int] = field(default_factory=list)
    token_scores: list[list[float]] = field(default_factory=list)


NO_TOP_K = 2**31 - 1

# Options of LiteRT-LM that concern only its own way of running, or that are idle without an unsupported one.
_WITHOUT_EFFECT = frozenset(
    """cache_dir enable_benchmark enable_ynnpack use_ringbuffers_local_attention selected_signatures max_num_images
    max_vision_tokens_per_image visual_token_budget automatic_tool_calling tool_event_handler prompt
    filter_channel_content_from_kv_cache""".split()
)
_UNSUPPORTED = frozenset(
    """vision_backend audio_backend lora_rank_config lora_config enable_speculative_decoding speculative_decoding_config
    enable_debugger tools tool_choice constrained_decoding_config response_format repetition_penalty_config
    no_repeat_ngram_config suppress_tokens_config""".split()
)


def check_other_options(options: Mapping[str, Any]) -> None:
    """For the keyword arguments that a function does not name."""
    for name, value in options.items():
        if name not in _WITHOUT_EFFECT | _UNSUPPORTED:
            raise TypeError(f"unexpected keyword argument '{name}'")
        if name in _UNSUPPORTED and value:
            raise NotImplementedError(f"litefuse.lm does not support {name}")


def positive_or_none(value: int | None, name: str) -> int | None:
    if value is not None and operator.index(value) < 1:
        raise ValueError(f"{name} is {value}; it must be positive")
    return value


def native_sampler(config: SamplerConfig) -> _native.Sampler:
    return _native.Sampler(
        1.0 if config.temperature is None else float(config.temperature),
        min(operator.index(config.top_k or 1), NO_TOP_K),
        0.95 if config.top_p is None else float(config.top_p),
        operator.index(config.seed or 0) % 2**64,
    )


def device_options(
    backend: Backend | type[Backend] | str | None,
    activations: ActivationDataType | None,
    device: int | str | None,
    precision: str | None,
) -> list[tuple[str, str]]:
    if activations is not None and precision is None:
        if activations not in (ActivationDataType.FLOAT32, ActivationDataType.FLOAT16):
            raise NotImplementedError("litefuse.lm computes with FLOAT32 or FLOAT16 activations")
        precision = "f32" if activations == ActivationDataType.FLOAT32 else "f32_f16"
    if isinstance(backend, type):
        backend = backend()
    if not isinstance(backend, Backend | str | None):
        raise TypeError(f"backend is {backend!r}; it must be a Backend, or the name of one of litefuse's back ends")
    given = {"backend": backend if isinstance(backend, str) else None, "device": device, "precision": precision}
    return [(key, str(value)) for key, value in given.items() if value is not None]
