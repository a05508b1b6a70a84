"""Streams text from one sequence of tokens, for a conversation or a session."""

import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from .. import _native
from ._model import LanguageModel
from ._options import BenchmarkInfo, ContextLengthError
from ._tokenizer import Detokenizer


class _StopFinder:
    """Holds back the end of the text for as long as it may be the start of a stop text."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self.held = ""
        self.has_stopped = False

    def push(self, text: str) -> str:
        text = self.held + text
        if found := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.held, self.has_stopped = "", True
            return text[: min(found)]
        end = next((i for i in range(len(text)) if any(stop.startswith(text[i:]) for stop in self._stops)), len(text))
        self.held = text[end:]
        return text[:end]


class TextGenerator:
    """One stream at a time may use it. Beginning another cancels the one before."""

    def __init__(self, model: LanguageModel, sampler: _native.Sampler) -> None:
        self.model, self.sampler = model, sampler
        self.sequence = _native.LmSequence(model.engine)
        self._info = BenchmarkInfo(model.load_seconds)
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def begin(self) -> threading.Event:
        """Gives what `cancel` will set."""
        self.cancel()
        self._cancelled = threading.Event()
        return self._cancelled

    def benchmark_info(self) -> BenchmarkInfo:
        return replace(self._info)

    def prefill(self, tokens: Sequence[int]) -> None:
        start = time.perf_counter()
        self.sequence.set_tokens(tokens)
        if computed := self.sequence.prefill():
            seconds = time.perf_counter() - start
            self._info.last_prefill_token_count = computed + 1
            self._info.last_prefill_tokens_per_second = (computed + 1) / seconds

    def stream(
        self, prompt: Sequence[int], limit: int | None, cancelled: threading.Event
    ) -> Generator[str, None, None]:
        """Gives pieces of text, none of them empty. It ends at a stop token, after `limit` tokens, or if cancelled."""
        detokenizer, stops = Detokenizer(self.model.tokenizer, prompt), _StopFinder(self.model.stop_texts)
        for token in self._tokens(prompt, limit, cancelled):
            if token in self.model.stop_ids:
                break
            if piece := stops.push(detokenizer.push(token)):
                yield piece
            if stops.has_stopped:
                return
        if not cancelled.is_set() and (piece := stops.push(detokenizer.rest()) + stops.held):
            yield piece

    def _tokens(self, prompt: Sequence[int], limit: int | None, cancelled: threading.Event) -> Iterator[int]:
        if cancelled.is_set():
            return
        start = time.perf_counter()
        self.prefill(prompt)
        decoding, count = time.perf_counter(), 0
        while count != limit and not cancelled.is_set():
            if len(prompt) + count >= self.model.max_tokens:
                raise ContextLengthError(
                    f"the reply is not finished after {count} tokens, but the context holds {self.model.max_tokens}"
                )
            count += 1
            token = self.sequence.next(self.sampler, count != limit)
            now = time.perf_counter()
            if count == 1:
                self._info.time_to_first_token_in_second = now - start
            self._info.last_decode_token_count = count
            self._info.last_decode_tokens_per_second = count / (now - decoding)
            yield token


class Chat:
    """What Conversation and Session have in common."""

    def __init__(self, generator: TextGenerator) -> None:
        self._open_generator: TextGenerator | None = generator

    @property
    def _generator(self) -> TextGenerator:
        if self._open_generator is None:
            raise RuntimeError(f"{type(self).__name__} is closed.")
        return self._open_generator

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the KV cache."""
        self.cancel_process()
        self._open_generator = None

    def cancel_process(self) -> None:
        """Stops the reply that is being generated, which is then forgotten. Any thread may call it."""
        if (generator := self._open_generator) is not None:
            generator.cancel()

    def get_benchmark_info(self) -> BenchmarkInfo:
        """The timing of the last reply. That of the first includes compiling."""
        return self._generator.benchmark_info()
