"""LiteRT-LM's messages, as far as they hold text."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn


class Role(enum.Enum):
    SYSTEM = "system"
    USER = "user"
    MODEL = "assistant"
    TOOL = "tool"


def _refuse(*arguments: object, **named: object) -> NoReturn:
    raise NotImplementedError("litefuse.lm takes only text, and no images, audio or tool calls")


class Content:
    """A part of a message."""

    Text: ClassVar[type["Text"]]
    ImageBytes = ImageFile = AudioBytes = AudioFile = ToolResponse = staticmethod(_refuse)


@dataclass
class Text(Content):
    text: str

    def to_json(self) -> dict[str, Any]:
        return {"type": "text", "text": self.text}

    def __str__(self) -> str:
        return self.text


Content.Text = Text


def _parts_of(content: object) -> list[Text]:
    """Of any form that a message's content may have."""
    if content is None:
        return []
    if isinstance(content, str | Text):
        return [Text(str(content))]
    if isinstance(content, Mapping):
        if content.get("type") != "text":
            _refuse()
        return _parts_of(content.get("text"))
    if isinstance(content, Sequence) and not isinstance(content, bytes | bytearray):
        return [part for item in content for part in _parts_of(item)]
    raise TypeError(f"a message's content is text or a list of parts, not {type(content).__name__}")


class Contents(list[Text]):
    """The parts of a message."""

    @classmethod
    def of(cls, *parts: str | Text | Sequence[Text]) -> "Contents":
        return cls(_parts_of(parts))

    @classmethod
    def empty(cls) -> "Contents":
        return cls()

    @property
    def contents(self) -> list[Text]:
        return self

    def to_json(self) -> list[dict[str, Any]]:
        return [part.to_json() for part in self]

    def __str__(self) -> str:
        return "".join(map(str, self))


class Message(dict[str, Any]):
    """It is also its JSON form: {"role": "user", "content": [{"type": "text", "text": "Hello"}]}."""

    def __init__(
        self,
        role: Role,
        contents: Contents | None = None,
        tool_calls: Sequence[object] = (),
        channels: Mapping[str, str] | None = None,
    ) -> None:
        if tool_calls or channels:
            _refuse()
        super().__init__(role=role.value, content=Contents(contents or ()).to_json())

    @property
    def role(self) -> Role:
        return Role(self["role"])

    @property
    def contents(self) -> Contents:
        return Contents(_parts_of(self.get("content")))

    @property
    def tool_calls(self) -> list[object]:
        return []

    @property
    def channels(self) -> dict[str, str]:
        return {}

    def to_json(self) -> dict[str, Any]:
        return dict(self)

    def __str__(self) -> str:
        return str(self.contents)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Message":
        role = data.get("role", "assistant")
        contents = Contents(_parts_of(data.get("content")))
        return cls(Role.MODEL if role == "model" else Role(role), contents, data.get("tool_calls", ()))

    @classmethod
    def system(cls, text_or_contents: str | Contents) -> "Message":
        return cls(Role.SYSTEM, Contents.of(text_or_contents))

    @classmethod
    def user(cls, text_or_contents: str | Contents) -> "Message":
        return cls(Role.USER, Contents.of(text_or_contents))

    @classmethod
    def model(cls, contents: str | Contents | None = None) -> "Message":
        return cls(Role.MODEL, Contents(_parts_of(contents)))


MessageLike = str | Contents | Mapping[str, Any]


def as_turn(message: MessageLike) -> dict[str, str]:
    """The form that chat templates take. Bare text is the user's."""
    if not isinstance(message, Mapping):
        message = Message.user(message)
    elif "role" not in message:
        raise ValueError('a message needs a "role"')
    parsed = Message.from_json(message)
    return {"role": parsed.role.value, "content": str(parsed)}
