"""Takes the place of litert_lm, for programs that use only text."""

from typing import NoReturn

from ._benchmark import Benchmark
from ._conversation import Conversation
from ._engine import Engine
from ._messages import Content, Contents, Message, Role
from ._options import (
    ActivationDataType,
    Backend,
    BenchmarkInfo,
    ContextLengthError,
    LogSeverity,
    Responses,
    SamplerConfig,
    ThinkingConfig,
    set_min_log_severity,
)
from ._session import Session

AbstractBenchmark, AbstractConversation, AbstractEngine, AbstractSession = Benchmark, Conversation, Engine, Session

__all__ = [
    "AbstractBenchmark",
    "AbstractConversation",
    "AbstractEngine",
    "AbstractSession",
    "ActivationDataType",
    "Backend",
    "Benchmark",
    "BenchmarkInfo",
    "Content",
    "Contents",
    "ContextLengthError",
    "Conversation",
    "Engine",
    "LogSeverity",
    "Message",
    "Responses",
    "Role",
    "SamplerConfig",
    "Session",
    "ThinkingConfig",
    "set_min_log_severity",
]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"litefuse.lm has no {name}: it generates text, without tools, other modalities, embeddings, LoRA, "
        "penalties, or constrained or speculative decoding"
    )
