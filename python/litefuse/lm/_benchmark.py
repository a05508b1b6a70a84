"""Times a language model, with no tokenizer."""

import os
import time
from typing import Any

from .. import _native
from ._model import LanguageModel
from ._options import (
    ActivationDataType,
    Backend,
    BenchmarkInfo,
    ContextLengthError,
    check_other_options,
    device_options,
)


class Benchmark:
    """Prefills a made-up prompt, and decodes greedily past any stop token. The options are those of `Engine`."""

    def __init__(
        self,
        model_path: str | os.PathLike[str],
        backend: Backend | type[Backend] | str | None = None,
        prefill_tokens: int = 256,
        decode_tokens: int = 256,
        max_num_tokens: int | None = None,
        *,
        activation_data_type: ActivationDataType | None = None,
        device: int | str | None = None,
        precision: str | None = None,
        **options: Any,
    ) -> None:
        check_other_options(options)
        self.model_path, self.backend, self.max_num_tokens = model_path, backend, max_num_tokens
        self.prefill_tokens, self.decode_tokens = prefill_tokens, decode_tokens
        self._options = device_options(backend, activation_data_type, device, precision)
        self._sequence: _native.LmSequence | None = None
        self._init_seconds = 0.0

    def __enter__(self) -> "Benchmark":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the device's memory."""
        self._sequence = None

    def run(self) -> BenchmarkInfo:
        """The first run loads the model and compiles it, which counts as `init_time_in_second`."""
        prefill, decode = self.prefill_tokens, self.decode_tokens
        if self._sequence is None:
            start = time.perf_counter()
            model = LanguageModel(self.model_path, self._options, self.max_num_tokens)
            if prefill + decode > model.max_tokens:
                raise ContextLengthError(
                    f"{prefill} tokens and {decode} more do not fit the context of {model.max_tokens}"
                )
            self._sequence = _native.LmSequence(model.engine)
            self._sequence.time(prefill, min(decode, 2))
            self._init_seconds = time.perf_counter() - start
        timing = self._sequence.time(prefill, decode)
        return BenchmarkInfo(
            self._init_seconds,
            timing.first_token_seconds,
            prefill,
            prefill / timing.prefill_seconds,
            decode,
            decode / timing.decode_seconds,
        )
