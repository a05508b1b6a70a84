"""Sessions: text goes to the model as it is, with no chat template."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np

from ._generation import Chat, TextGenerator
from ._options import Responses, positive_or_none


class Session(Chat):
    """`Engine.create_session` makes one. A call that fails or is cancelled leaves it as it was."""

    def __init__(self, generator: TextGenerator, apply_prompt_template: bool, max_output_tokens: int | None) -> None:
        super().__init__(generator)
        self._applies_affixes = apply_prompt_template
        self._limit = positive_or_none(max_output_tokens, "max_output_tokens")
        self._tokens: list[int] = []
        self._is_users_turn = False  # Text has come since the last reply.

    def __enter__(self) -> "Session":
        return self

    def clone(self) -> "Session":
        """A session that goes on from here by itself. Its first step computes the KV cache again."""
        generator = TextGenerator(self._generator.model, self._generator.sampler)
        other = Session(generator, self._applies_affixes, self._limit)
        other._tokens, other._is_users_turn = self._tokens, self._is_users_turn
        return other

    def run_prefill(self, contents: Sequence[str]) -> None:
        """Appends the texts, and computes their KV cache."""
        model = self._generator.model
        prefix = model.affixes("user")[0] if self._applies_affixes and not self._is_users_turn else ""
        tokens = self._extended(prefix + "".join(contents))
        self._generator.begin()
        self._generator.prefill(tokens)
        self._tokens, self._is_users_turn = tokens, True

    def run_decode(self) -> Responses:
        """Generates up to a stop token."""
        prompt, cancelled = self._prompt(), self._generator.begin()
        text = "".join(self._reply(self._generator, prompt, cancelled))
        if cancelled.is_set():
            raise RuntimeError("CANCELLED: the reply was cancelled")
        return Responses([text])

    def run_decode_async(self) -> Iterator[Responses]:
        """Likewise, in pieces. The session takes the reply once all of it has been read."""
        pieces = self._reply(self._generator, self._prompt(), self._generator.begin())
        return (Responses([piece]) for piece in pieces)

    def run_text_scoring(self, target_text: Sequence[str], store_token_lengths: bool = False) -> Responses:
        """The log probability of each text, and of its tokens, as what comes next. The session does not change."""
        model, sequence, prompt = self._generator.model, self._generator.sequence, self._prompt()
        self._generator.begin()
        responses = Responses(list(target_text))
        for text in target_text:
            target = model.tokenizer.encode(text)
            model.check_room(len(prompt) + len(target) - 1, "the session with this text")
            scores = []
            for count, token in enumerate(target):
                sequence.set_tokens(prompt + target[:count])
                logits = np.frombuffer(sequence.logits(), np.float32).astype(np.float64)
                if token >= len(logits):
                    raise ValueError(f"there is no token {token}: the vocabulary has {len(logits)}")
                scores.append(float(logits[token] - np.logaddexp.reduce(logits)))
            responses.scores.append(sum(scores))
            responses.token_scores.append(scores)
            if store_token_lengths:
                responses.token_lengths.append(len(target))
        return responses

    def _extended(self, text: str) -> list[int]:
        model = self._generator.model
        tokens = self._tokens + model.tokenizer.encode(text) if self._tokens else model.encode_prompt(text)
        model.check_room(len(tokens), "the session with this text")
        return tokens

    def _prompt(self) -> list[int]:
        model, closes_turn = self._generator.model, self._applies_affixes and self._is_users_turn
        return self._extended(model.affixes("user")[1] + model.affixes("assistant")[0] if closes_turn else "")

    def _reply(self, generator: TextGenerator, prompt: list[int], cancelled: threading.Event) -> Iterator[str]:
        yield from generator.stream(prompt, self._limit, cancelled)
        if not cancelled.is_set():
            self._tokens, self._is_users_turn = generator.sequence.tokens(), False
