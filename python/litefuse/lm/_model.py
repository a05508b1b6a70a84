"""What the conversations and sessions of one engine share: the model on its device, and its ways with text."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _native
from ..interpreter import _load_model
from ._options import ContextLengthError, SamplerConfig, native_sampler
from ._template import TemplateRenderer
from ._tokenizer import Tokenizer, load_tokenizer


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise ValueError(f"the model's metadata holds text that is not UTF-8: {raw[:40]!r}") from None


class LanguageModel:
    def __init__(
        self,
        path: str | os.PathLike[str],
        options: list[tuple[str, str]],
        max_tokens: int | None,
        tokenizer_path: Path | None = None,
    ) -> None:
        model = _load_model(path, None)
        self.metadata = _native.read_metadata(model)
        self.engine = _native.LmEngine(model, options)
        self.max_tokens = min(max_tokens or self.engine.max_tokens, self.engine.max_tokens)
        self.renderer = TemplateRenderer()
        self.load_seconds = 0.0
        self._tokenizer_path = tokenizer_path

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.metadata, self._tokenizer_path)

    def ids_of(self, token: _native.SpecialToken) -> list[int]:
        return token.ids or self.tokenizer.encode(_text(token.text))

    def text_of(self, token: _native.SpecialToken) -> str:
        return _text(token.text) or self.tokenizer.decode([i for i in token.ids if i >= 0])

    @functools.cached_property
    def start_ids(self) -> list[int]:
        return self.ids_of(self.metadata.start_token)

    @functools.cached_property
    def stop_ids(self) -> set[int]:
        return {ids[0] for ids in map(self.ids_of, self.metadata.stop_tokens) if len(ids) == 1}

    @functools.cached_property
    def stop_texts(self) -> list[str]:
        """The stops of several tokens.

        The converter adds each again behind common punctuation, for runtimes that compare tokens. Those are left out,
        as the punctuation belongs to the reply.
        """
        texts = {self.text_of(token) for token in self.metadata.stop_tokens if len(self.ids_of(token)) > 1} - {""}
        known = texts | {self.tokenizer.decode([i]) for i in self.stop_ids if i >= 0}
        return [text for text in texts if len(text) == 1 or text[1:] not in known]

    def sampler_for(self, config: SamplerConfig | None) -> _native.Sampler:
        if config is not None:
            return native_sampler(config)
        return self.metadata.sampler or native_sampler(SamplerConfig())

    def affixes(self, role: str) -> tuple[str, str]:
        affixes = {"system": self.metadata.system, "assistant": self.metadata.model}.get(role, self.metadata.user)
        return _text(affixes.prefix), _text(affixes.suffix)

    def render(
        self, turns: Sequence[Mapping[str, str]], template: str | None, extra: Mapping[str, Any], for_reply: bool
    ) -> str:
        template = template or _text(self.metadata.chat_template)
        if not template:
            text = "".join(turn["content"].join(self.affixes(turn["role"])) for turn in turns)
            return text + (self.affixes("assistant")[0] if for_reply else "")
        ends = [token for token in self.metadata.stop_tokens if len(self.ids_of(token)) == 1]
        specials = {
            "bos_token": self.text_of(self.metadata.start_token),
            "eos_token": self.text_of(ends[0]) if ends else "",
        }
        context = {**specials, **extra, "messages": turns, "add_generation_prompt": for_reply}
        return self.renderer.render(template, context)

    def encode_prompt(self, text: str) -> list[int]:
        """With the start token once, whether or not the text has it."""
        ids = self.tokenizer.encode(text)
        return ids if ids[: len(self.start_ids)] == self.start_ids else self.start_ids + ids

    def check_room(self, tokens: int, what: str) -> None:
        """There must be room for one more."""
        if tokens >= self.max_tokens:
            raise ContextLengthError(
                f"{what} has {tokens} tokens, which leaves no room for a reply: the context holds {self.max_tokens}"
            )
