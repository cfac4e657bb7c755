"""What goes into the core (words, updates) and what comes out (segments, corrections, decisions, turn ends)."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

Unit = Literal["clause", "sentence", "small-clause"]
Reason = Literal["model", "turn_end", "silence", "timeout", "max_words"]


class Word(Struct, frozen=True, gc=False, array_like=True):
    """One token without white space, or one character of Chinese or Japanese. Times are seconds."""

    text: str
    start: float | None = None
    end: float | None = None
    pos: str | None = None
    speaker: str | None = None
    rough: bool = False  # the times are estimates, so short pauses cannot be read from them
    # What stood before it: "", a space, or "\n" for a line end. None where the input does not show it, or where it
    # can only be a space.
    space: str | None = None
    bound: bool = False  # the recogniser's own word goes on after it


class Update(Struct, gc=False):
    """One change to a stream, whichever recogniser sent it."""

    words: list[Word] | None = None  # replaces the open partial; None leaves it alone
    final: bool = True
    end_of_turn: bool = False
    channel: str | None = None
    speaker: str | None = None
    attach: str = ""  # continues the last word: late punctuation, or the rest of a word
    end_of_channel: bool = False
    utterance: str | None = None  # the recogniser's name for the stretch of speech that these words are a version of
    new_session: bool = False  # the recogniser has started afresh: every channel's turn ends before this update
    meta: dict[str, Any] | None = None  # the stream's events repeat it from here on
    language: str | None = None  # as the recogniser wrote it, such as "de", "de-DE", "german" or "<|de|>"
    piece_of: tuple[int | None, int] | None = None  # a divided final's checksum, and its words up to this piece's end


class _Event(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    stream: str
    run: str | None = None
    siteId: str | None = None
    sessionId: str | None = None
    meta: dict[str, Any] | None = None


class _Words(_Event, kw_only=True):
    index: int
    text: str
    first: int
    last: int
    start: float | None
    end: float | None
    speaker: str | None
    score: float
    reason: Reason
    # With the `details` option, what captions need: its words, and the score of the gap after each.
    words: list[Word] | None = None
    scores: list[float] | None = None
    breaks: list[tuple[float, float, float]] | None = None  # each gap's sentence, clause and small-clause scores


class Segment(_Words, tag="segment", kw_only=True):
    """A finished clause or sentence."""

    type: ClassVar[str] = "segment"


class Correction(_Words, tag="correction", kw_only=True):
    """Replaces the segment with its `index`. Its text may be empty."""

    type: ClassVar[str] = "correction"
    minor: bool = False  # only case, marks, spaces, the spelling of numbers or the speaker have changed


class Decision(_Event, tag="decision", kw_only=True):
    """The verdict on the gap after one word."""

    type: ClassVar[str] = "decision"
    word: int
    boundary: bool
    score: float


class OpenWords(_Event, tag="open", kw_only=True):
    """The words that are not yet in a segment."""

    type: ClassVar[str] = "open"
    text: str
    first: int
    finished: float | None  # the probability that the speaker has finished, if silence follows now


class TurnEnd(_Event, tag="turn_end", kw_only=True):
    """The speaker has finished, and every word up to `last` is out."""

    type: ClassVar[str] = "turn_end"
    last: int


Event = Segment | Correction | Decision | OpenWords | TurnEnd


class Origin(Struct, frozen=True, gc=False):
    """The fields that say which stream an event belongs to."""

    stream: str
    run: str | None = None
    labels: dict[str, Any] = {}  # further fields of its events, by name
