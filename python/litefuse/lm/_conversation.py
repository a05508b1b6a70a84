"""Conversations: messages go through the chat template, and replies come back as messages."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._generation import Chat, TextGenerator
from ._messages import Message, MessageLike, as_turn
from ._options import ThinkingConfig, check_other_options, positive_or_none


class Conversation(Chat):
    """Each turn renders and tokenizes all messages anew, so it equals the whole conversation run afresh. Only the
    tokens after those that the KV cache holds are computed. `Engine.create_conversation` makes one."""

    def __init__(
        self,
        generator: TextGenerator,
        messages: Sequence[MessageLike],
        extra_context: Mapping[str, Any],
        max_output_tokens: int | None,
        chat_template: str | None,
    ) -> None:
        super().__init__(generator)
        self.messages = list(messages)  # The preface.
        self.extra_context = dict(extra_context)
        self.max_output_tokens = positive_or_none(max_output_tokens, "max_output_tokens")
        self.chat_template = chat_template
        self._turns = [as_turn(message) for message in messages]
        self._token_count = 0
        self._before_open_turn: tuple[list[dict[str, str]], int] | None = None  # While a reply is being generated.

    def __enter__(self) -> "Conversation":
        return self

    @property
    def token_count(self) -> int:
        """Of the last turn's prompt and reply."""
        return self._token_count

    def send_message(self, message: MessageLike, **options: Any) -> Message:
        """Gives the whole reply. It takes the options of `send_message_async`."""
        pieces, cancelled = self._begin(message, **options)
        text = "".join(pieces)
        if cancelled.is_set():
            raise RuntimeError("CANCELLED: the reply was cancelled")
        return Message.model(text)

    def send_message_async(self, message: MessageLike, **options: Any) -> Iterator[Message]:
        """Gives the reply in pieces, as it is generated. Its options are `max_output_tokens` and `thinking_config`.

        A turn that fails or is cancelled is forgotten. One that the caller stops reading keeps the text so far.
        """
        pieces, _ = self._begin(message, **options)
        return (Message.model(piece) for piece in pieces)

    def render_message_to_string(self, message: MessageLike) -> str:
        """The text that sending this message would add, or all of it if the template rewrites earlier turns."""
        whole = self._render([*self._turns, as_turn(message)], None, for_reply=True)
        before = self._render(self._turns, None, for_reply=False) if self._token_count else ""
        return whole.removeprefix(before)

    def clone(self) -> "Conversation":
        """A conversation that goes on from here by itself. Its first turn computes the KV cache again."""
        generator = TextGenerator(self._generator.model, self._generator.sampler)
        other = Conversation(generator, self.messages, self.extra_context, self.max_output_tokens, self.chat_template)
        other._turns, other._token_count = [dict(turn) for turn in self._turns], self._token_count
        return other

    def _render(self, turns: Sequence[Mapping[str, str]], thinking: ThinkingConfig | None, for_reply: bool) -> str:
        extra = self.extra_context | ({} if thinking is None else {"enable_thinking": thinking.enable_thinking})
        return self._generator.model.render(turns, self.chat_template, extra, for_reply)

    def _begin(
        self,
        message: MessageLike,
        max_output_tokens: int | None = None,
        thinking_config: ThinkingConfig | None = None,
        **options: Any,
    ) -> tuple[Iterator[str], threading.Event]:
        """Refuses a bad message at once, and not only when the first piece is asked for."""
        check_other_options(options)
        limit = positive_or_none(max_output_tokens, "max_output_tokens") or self.max_output_tokens
        model, turns = self._generator.model, [*self._turns, as_turn(message)]
        prompt = model.encode_prompt(self._render(turns, thinking_config, for_reply=True))
        model.check_room(len(prompt), "the conversation with this message" if self._turns else "the prompt")
        cancelled = self._generator.begin()
        return self._reply(self._generator, turns, prompt, limit, cancelled), cancelled

    def cancel_process(self) -> None:
        super().cancel_process()
        self._forget_open_turn()

    def _forget_open_turn(self) -> None:
        before, self._before_open_turn = self._before_open_turn, None
        if before is not None:
            self._turns, self._token_count = before

    def _reply(
        self,
        generator: TextGenerator,
        turns: list[dict[str, str]],
        prompt: list[int],
        limit: int | None,
        cancelled: threading.Event,
    ) -> Iterator[str]:
        if cancelled.is_set():
            return
        reply = {"role": "assistant", "content": ""}
        before = self._before_open_turn = self._turns, self._token_count
        self._turns = [*turns, reply]
        try:
            for piece in generator.stream(prompt, limit, cancelled):
                reply["content"] += piece
                yield piece
        except GeneratorExit:
            raise
        except BaseException:
            if self._before_open_turn is before:
                self._forget_open_turn()
            raise
        finally:
            # Unless the turn was forgotten, or another has begun since.
            if self._before_open_turn is before:
                self._before_open_turn = None
                self._token_count = len(generator.sequence.tokens())
