"""What every decoder shares."""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast, get_args, get_origin

from msgspec import Meta, Struct, defstruct, field, structs

from streamseg.cache import WordCache
from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.limits import MAX_NAME_CHARS, MAX_WORD_CHARS

S = TypeVar("S", bound=Struct)
Message = dict[str, Any]
Time = Annotated[float, Meta(ge=-1e18, le=1e18)]  # the bounds keep NaN and infinity out
Count = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]  # fits the journal's integers
Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS)] | Count | None


class Decoder(Struct):
    """Turns one source's messages into updates. Its fields are its state, which the journal saves.

    A subclass in any module of this package is found by itself. It must check a message whole before
    it changes its state, so that a bad message costs nothing else.
    """

    name: ClassVar[str]
    reads_lines: ClassVar[bool] = False  # its input is lines of columns, which only --format can tell from speech

    @staticmethod
    def claims(message: Message) -> bool:
        """Whether the message has keys that only this format has."""
        return False

    @staticmethod
    def accepts(message: Message) -> bool:
        """Whether the message, though not telling, is one that a stream of this format sends."""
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
            return defstruct(kind.__name__, fields, rename=case)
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
    return [
        structs.replace(part, pos=word.pos, rough=word.rough or part.rough)
        for word in words
        for part in spread(split_words(word.text), word.start, word.end, word.speaker)
    ]


def spread(words: list[Word], start: float | None, end: float | None, speaker: str | None = None) -> list[Word]:
    """Shares a phrase's time among its words, by their length."""
    if start is None or end is None or len(words) < 2:
        return [Word(word.text, start, end, None, speaker) for word in words]
    letters = [0, *accumulate(len(word.text) + 1 for word in words)]
    times = [round(1000 * (start + (end - start) * spoken / letters[-1])) / 1000 for spoken in letters]
    return [Word(word.text, *span, None, speaker, True) for word, span in zip(words, pairwise(times), strict=True)]


def respelled(timed: list[Word], spelled: list[Word]) -> list[Word] | None:
    """One list's times with the other's spelling, if they have as many words."""
    if len(timed) != len(spelled):
        return None
    return [structs.replace(word, text=other.text) for word, other in zip(timed, spelled, strict=True)]


def join_pieces(pieces: Iterable[Word]) -> tuple[str, list[Word]]:
    """Joins pieces into words: one that starts with a space starts a word.

    Returns the text before the first such piece, which continues an earlier message, and the words.
    """
    words = [Word("")]
    for piece in pieces:
        if piece.text[:1].isspace():
            words.append(structs.replace(piece, text=piece.text.lstrip()))
        else:
            last, spoken = words[-1], piece.end is not None and any(map(str.isalnum, piece.text))
            words[-1] = structs.replace(
                last, text=_bare_word(last.text + piece.text).text, end=piece.end if spoken else last.end
            )
    return "".join(words[0].text.split()), tidy(words[1:])
