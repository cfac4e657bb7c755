"""What every decoder shares."""

import re
from contextlib import suppress
from functools import reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, ClassVar, Literal, cast, get_args, get_origin

from msgspec import Meta, Struct, ValidationError, convert, defstruct, field, structs

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.objects import plain
from streamseg.limits import MAX_NAME_CHARS, MAX_TIME

Message = dict[str, Any]
Time = Annotated[float, Meta(ge=-MAX_TIME, le=MAX_TIME)]  # the bounds keep NaN and infinity out
Count = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]  # fits the journal's integers
Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS)] | Count | None
Layout = Literal["maps", "words", "lines", "document"]  # the pieces in which a pipe hands a format over

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)")


class Decoder(Struct):
    """Turns one source's messages into updates. Its fields are its state, which the journal saves.

    A subclass in any module of `formats` is found by itself. It must check a message whole before it
    changes its state, so that a bad message costs nothing else. A new field needs a default, and an
    old one stays, so that every released journal restores.
    """

    name: ClassVar[str]
    layout: ClassVar[Layout] = "maps"
    envelope: ClassVar[tuple[str, ...]] = ()  # a message with one of these keys and no words is its housekeeping
    language_at: ClassVar[tuple[str, ...]] = ()  # dotted paths to where a message names its language

    @staticmethod
    def claims(message: Message) -> bool:
        """Whether the message has keys that only this format has."""
        return False

    def accepts(self, message: Message) -> bool:
        """Whether the message, though not telling, is one that this stream sends and that has to be decoded."""
        return False

    def decode(self, message: Message, topic: str) -> list[Update]:
        raise InputError(f"--format {self.name} reads text, but this is a map")

    @staticmethod
    def mended(text: str) -> tuple[str, list[tuple[int, InputError]]]:
        """A document without the faults that need not cost the rest of it, and each of them after its line number."""
        return text, []

    def decode_text(self, text: str) -> list[Update] | None:
        """None if the text is plain speech."""
        return None

    @property
    def holding(self) -> bool:
        """Whether it has words that it has not passed on. The engine then calls `release` within seconds."""
        return False

    def release(self) -> list[Update]:
        """Stops waiting for whatever holds its words back. More messages may follow."""
        return self.flush()

    def flush(self) -> list[Update]:
        """Words that the decoder itself is holding, at the end of input."""
        return []


def load[S: Struct](message: object, schema: type[S]) -> S:
    """The fields that a decoder uses. SDKs write numbers as strings, floats or NumPy's types, and pad with nulls."""
    try:
        return convert(message, schema, strict=False)
    except ValidationError, LookupError:
        return convert(plain(message), schema, strict=False)


def first(items: object) -> Message:
    """The first map in a list, or an empty one: for a look at a message that has not been checked."""
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def inner(message: Message, key: str) -> Message:
    """The map under a key, or an empty one."""
    return value if isinstance(value := message.get(key), dict) else {}


def named_language(message: Message, paths: tuple[str, ...]) -> str | None:
    """The language under the first of these paths that has one. A path leads through every item of a list."""
    for path in paths:
        if path.partition(".")[0] in message:
            values: list[Any] = [message]
            for key in path.split("."):
                found = [value.get(key) for value in values if isinstance(value, dict)]
                values = [item for value in found for item in (value if isinstance(value, list) else (value,))]
            if names := {value for value in values if isinstance(value, str) and 0 < len(value) <= MAX_NAME_CHARS}:
                return names.pop() if len(names) == 1 else None  # of several, the words must tell
    return None


def in_language(updates: list[Update], language: str | None) -> list[Update]:
    if language:
        updates = updates or [Update()]
        for update in updates:
            update.language = language
    return updates


def seconds(time: float | str | None) -> float | None:
    """A time as a number, or as text such as "1.5", "1.500s" or "00:01:02,500"."""
    if not isinstance(time, str):
        return time
    if clock := _CLOCK.fullmatch(time):
        return round(3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", ".")), 6)
    with suppress(ValueError):
        if abs(value := float(time.removesuffix("s"))) <= MAX_TIME:
            return value
    raise InputError(f"{time!r:.24} is not a time; give seconds, within the limit of {MAX_TIME:g}")


def either_case[S: Struct](
    schema: type[S], case: Literal["camel", "pascal"], keys: dict[str, str] | None = None
) -> type[S]:
    """A twin of a snake-case schema, and of the schemas in it, that reads keys in another case."""

    def twin(kind: Any) -> Any:
        if isinstance(kind, type) and issubclass(kind, Struct):
            defaults = {
                f.name: f.default_factory() if callable(f.default_factory) else f.default for f in structs.fields(kind)
            }
            fields = [
                (f.name, twin(f.type), field(default=defaults[f.name], name=(keys or {}).get(f.name)))
                for f in structs.fields(kind)
            ]
            return defstruct(kind.__name__, fields, bases=(kind,), rename=case)
        if get_origin(kind) is list:
            return GenericAlias(list, twin(get_args(kind)[0]))
        if get_origin(kind) is UnionType:
            return reduce(or_, map(twin, get_args(kind)))
        return kind

    return cast(type[S], twin(schema))


def label(name: str | int | None) -> str | None:
    return None if name is None else str(name)
