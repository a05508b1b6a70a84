"""The engine: a model on a device, for any number of conversations and sessions."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._conversation import Conversation
from ._generation import TextGenerator
from ._messages import Message, MessageLike
from ._model import LanguageModel
from ._options import (
    ActivationDataType,
    Backend,
    SamplerConfig,
    ThinkingConfig,
    check_other_options,
    device_options,
    positive_or_none,
)
from ._session import Session


class Engine:
    """Generates text with a .litertlm file, or with a .tflite file that has the same signatures.

    Args:
        model_path: The file.
        backend: A `Backend` takes the fastest device present. "cuda", "vulkan" and the like name one of litefuse's.
        max_num_tokens: A limit for a conversation, below the length of the model's KV cache.
        activation_data_type: FLOAT32, the default, is the precision "f32", and FLOAT16 is "f32_f16".
        device: An index from `litefuse devices`, or part of a name.
        precision: "f32", "f32_f16" or "f16".
        tokenizer: A tokenizer.json or a SentencePiece model, in place of the file's.

    Those of LiteRT-LM's other options that ask for what litefuse lacks raise NotImplementedError.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str],
        backend: Backend | type[Backend] | str | None = None,
        max_num_tokens: int | None = None,
        *,
        activation_data_type: ActivationDataType | None = None,
        device: int | str | None = None,
        precision: str | None = None,
        tokenizer: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        check_other_options(options)
        start = time.perf_counter()
        self.model_path, self.backend = model_path, backend
        model = LanguageModel(
            model_path,
            device_options(backend, activation_data_type, device, precision),
            positive_or_none(max_num_tokens, "max_num_tokens"),
            None if tokenizer is None else Path(tokenizer),
        )
        model.load_seconds = time.perf_counter() - start
        self.max_num_tokens: int = model.max_tokens
        self.device: str = model.engine.device
        self.precision: str = model.engine.precision
        self._open_model: LanguageModel | None = model

    @property
    def _model(self) -> LanguageModel:
        if self._open_model is None:
            raise RuntimeError("Engine is closed.")
        return self._open_model

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """The device's memory is freed once the conversations and sessions are closed too."""
        if self._open_model is not None:
            self._open_model.renderer.close()
        self._open_model = None

    def create_conversation(
        self,
        *,
        messages: Sequence[MessageLike] | None = None,
        system_message: str | None = None,
        sampler_config: SamplerConfig | None = None,
        max_output_tokens: int | None = None,
        extra_context: Mapping[str, Any] | None = None,
        thinking_config: ThinkingConfig | None = None,
        chat_template: str | None = None,
        **options: Any,
    ) -> Conversation:
        """`messages` come before the first turn. With no `sampler_config`, the file's applies, or else greedy."""
        check_other_options(options)
        preface = [*([Message.system(system_message)] if system_message else []), *(messages or [])]
        context = dict(extra_context or {})
        if thinking_config is not None:
            context["enable_thinking"] = thinking_config.enable_thinking
        return Conversation(self._generator(sampler_config), preface, context, max_output_tokens, chat_template)

    def create_session(
        self,
        *,
        apply_prompt_template: bool = True,
        sampler_config: SamplerConfig | None = None,
        max_output_tokens: int | None = None,
        **options: Any,
    ) -> Session:
        """`apply_prompt_template` adds the file's plain prefixes and suffixes of turns, if it has any."""
        check_other_options(options)
        return Session(self._generator(sampler_config), apply_prompt_template, max_output_tokens)

    @property
    def bos_token_id(self) -> int | None:
        """The start token, if the file names one."""
        return next(iter(self._model.start_ids), None)

    @property
    def eos_token_ids(self) -> list[list[int]]:
        """The tokens of each stop."""
        return [self._model.ids_of(token) for token in self._model.metadata.stop_tokens]

    def tokenize(self, text: str) -> list[int]:
        """With no start token."""
        return self._model.tokenizer.encode(text)

    def detokenize(self, token_ids: Sequence[int]) -> str:
        """Bytes that form no character read as U+FFFD."""
        return self._model.tokenizer.decode(token_ids)

    def _generator(self, config: SamplerConfig | None) -> TextGenerator:
        return TextGenerator(self._model, self._model.sampler_for(config))
