"""A model's tokenizer, through the libraries `tokenizers` and `sentencepiece`."""

import importlib
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Protocol

from .. import _native

_MAX_JSON_BYTES = 1 << 28
_REPLACEMENT = "\ufffd"


class Tokenizer(Protocol):
    """Neither method adds or drops a special token."""

    def encode(self, text: str) -> list[int]: ...
    def decode(self, ids: Sequence[int]) -> str: ...


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise ModuleNotFoundError(f"text needs the package {name}; install litefuse with its extra [lm]") from None


def _check_text(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"a prompt is a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"the text is not valid Unicode at character {error.start}; give it as UTF-8") from None


class _HuggingFace:
    def __init__(self, definition: bytes) -> None:
        library = import_extra("tokenizers")
        try:
            # A tokenizer.json may ask for truncation, which would cut a prompt without a word, and for padding.
            settings = json.loads(definition) | {"truncation": None, "padding": None}
            tokenizer = library.Tokenizer.from_str(json.dumps(settings))
            # Version 1 of the library has this further step, and `transformers` still pins the one before.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"the tokenizer is damaged: {error}") from None

    def encode(self, text: str) -> list[int]:
        _check_text(text)
        try:
            return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
        except Exception as error:
            raise ValueError(f"the tokenizer cannot encode the text: {error}") from None

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=False))


class _SentencePiece:
    def __init__(self, model: bytes) -> None:
        self._processor = processor = import_extra("sentencepiece").SentencePieceProcessor()
        try:
            processor.LoadFromSerializedProto(model)
            self._size = processor.get_piece_size()
            self._controls = {processor.id_to_piece(i): i for i in range(self._size) if processor.is_control(i)}
        except (RuntimeError, OSError, UnicodeError) as error:
            raise ValueError(f"the tokenizer is damaged: {error}") from None
        # SentencePiece never finds control tokens in text, but a chat template writes them there.
        longest_first = sorted(self._controls, key=len, reverse=True)
        self._control_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def encode(self, text: str) -> list[int]:
        _check_text(text)
        ids: list[int] = []
        for index, part in enumerate(self._control_pattern.split(text)):
            ids += [self._controls[part]] if index % 2 else self._processor.encode(part)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        # A model's vocabulary may be padded beyond its tokenizer's.
        return str(self._processor.decode([i for i in ids if 0 <= i < self._size]))


def _inflate(section: bytes) -> bytes:
    size = int.from_bytes(section[:8], "little")
    if size > _MAX_JSON_BYTES:
        raise ValueError(f"the tokenizer claims {size} bytes, above the limit of 256 MiB")
    try:
        definition = zlib.decompressobj().decompress(section[8:], size + 1)
    except zlib.error as error:
        raise ValueError(f"the tokenizer is damaged: {error}") from None
    if len(definition) != size:
        raise ValueError(f"the tokenizer is damaged: it does not unpack to the {size} bytes that it claims")
    return definition


def load_tokenizer(metadata: _native.Metadata, path: Path | None) -> Tokenizer:
    if path is not None:
        content = path.read_bytes()
        return _HuggingFace(content) if path.suffix.lower() == ".json" else _SentencePiece(content)
    if not (section := metadata.tokenizer):
        raise ValueError("the model has no tokenizer; give a tokenizer.json or a SentencePiece model beside it")
    return _SentencePiece(section) if metadata.has_sentencepiece else _HuggingFace(_inflate(section))


class Detokenizer:
    """Turns tokens into text as they come. A character that spans tokens is held back until it is whole.

    How a token reads depends on the one before it, so each is decoded behind the last that were given out.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._given: list[int] = []
        self._given_text = ""
        self._held: list[int] = []
        for count in range(1, 5):
            text = tokenizer.decode(prompt[-count:])
            if text and _REPLACEMENT not in text:
                self._given, self._given_text = list(prompt[-count:]), text
                break

    def push(self, token: int) -> str:
        self._held.append(token)
        text = self.rest()
        if not text or text.endswith(_REPLACEMENT):
            return ""
        self._given, self._held = self._held, []
        self._given_text = self._tokenizer.decode(self._given)
        return text

    def rest(self) -> str:
        """What is held back. A broken character reads as U+FFFD."""
        text = self._tokenizer.decode(self._given + self._held)
        # A broken byte may spoil the whole run of bytes that it ends.
        return (
            text[len(self._given_text) :] if text.startswith(self._given_text) else self._tokenizer.decode(self._held)
        )
