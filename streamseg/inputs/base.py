"""What every decoder shares."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast, get_args, get_origin
from unicodedata import normalize

from msgspec import Meta, Struct, ValidationError, convert, defstruct, field, structs

from streamseg.cache import WordCache
from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.objects import plain
from streamseg.limits import MAX_NAME_CHARS, MAX_PAYLOAD_BYTES, MAX_TIME, MAX_WORD_CHARS

S = TypeVar("S", bound=Struct)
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


def load(message: object, schema: type[S]) -> S:
    """The fields that a decoder uses. SDKs write numbers as strings, floats or NumPy's types, and pad with nulls."""
    try:
        return convert(message, schema, strict=False)
    except (ValidationError, LookupError):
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


def either_case(schema: type[S], case: Literal["camel", "pascal"], keys: dict[str, str] | None = None) -> type[S]:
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


def _bare_word(token: str) -> Word:
    if len(token) > MAX_WORD_CHARS:
        raise InputError(f"a word is longer than the limit of {MAX_WORD_CHARS} characters")
    return Word(token)


# Shared objects make a long partial cheap to build, and to compare with the one before.
_bare_words = WordCache(_bare_word)


def split_words(text: str) -> list[Word]:
    return list(map(_bare_words.__getitem__, text.split()))


def tidy(words: list[Word]) -> list[Word]:
    """Strips white space, drops empty words, and divides an entry of several words."""
    texts = [word.text for word in words]
    joined = " ".join(texts)
    if joined.split() == texts and (len(joined) <= MAX_WORD_CHARS or max(map(len, texts)) <= MAX_WORD_CHARS):
        return words
    tidied = []
    for word in words:
        parts = split_words(word.text)
        if len(parts) == 1:
            tidied.append(structs.replace(word, text=parts[0].text))
        else:
            shared = spread(parts, word.start, word.end, word.speaker)
            tidied += [structs.replace(part, pos=word.pos) for part in shared]
    return tidied


def spread(words: list[Word], start: float | None, end: float | None, speaker: str | None = None) -> list[Word]:
    """Shares a phrase's time among its words, by their length."""
    if start is None or end is None or not words:
        return [Word(word.text, start, end, None, speaker or word.speaker) for word in words]
    letters = [0, *accumulate(len(normalize("NFC", word.text)) + 1 for word in words)]
    times = [round(1000 * (start + (end - start) * spoken / letters[-1])) / 1000 for spoken in letters]
    spans = zip(words, pairwise(times), strict=True)
    return [Word(word.text, *span, None, speaker or word.speaker, True) for word, span in spans]


def respelled(timed: list[Word], spelled: list[Word]) -> list[Word] | None:
    """One list's times with the other's spelling, if they have as many words."""
    if len(timed) != len(spelled):
        return None
    return [structs.replace(word, text=other.text) for word, other in zip(timed, spelled, strict=True)]


def join_pieces(pieces: Iterable[Word]) -> tuple[str, list[Word]]:
    """Joins pieces into words: white space at the start of one, or at the end of the one before, parts them.

    Returns the text before the first white space, which continues an earlier message, and the words.
    """
    words, rest = [Word("")], ""
    for piece in pieces:
        if piece.text[:1].isspace() or words[-1].text[-1:].isspace():
            words.append(piece)
        elif len(words) == 1 and (parts := piece.text.split(None, 1)):
            rest = _bare_word(rest + parts[0]).text
            if parts[0] != piece.text:
                words.append(structs.replace(piece, text=piece.text[len(parts[0]) :]))
        elif piece.text:
            last, spoken = words[-1], piece.end is not None and any(map(str.isalnum, piece.text))
            _bare_word(last.text.rsplit(None, 1)[-1] + piece.text.split(None, 1)[0])
            words[-1] = structs.replace(last, text=last.text + piece.text, end=piece.end if spoken else last.end)
    return rest, tidy([structs.replace(word, text=word.text.strip()) for word in words[1:]])


def appended(text: str, delta: str) -> str:
    """Text that grows by deltas, within the limits. The cost is that of the delta."""
    if len(text) + len(delta) > MAX_PAYLOAD_BYTES:
        raise InputError(f"an utterance's text is longer than the limit of {MAX_PAYLOAD_BYTES} characters")
    last_word = "" if text[-1:].isspace() else "".join(text[-MAX_WORD_CHARS:].rsplit(None, 1)[-1:])
    split_words(last_word + delta)
    return text + delta


def worth_repeating(text: str, sent: int) -> bool:
    """A partial repeats all its words. So that a long one costs linear time, it waits until it has grown by a share."""
    return len(text) - sent > sent // 256
