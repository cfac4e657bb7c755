"""Reads a word's own mark by rule, for training text and for models that cannot read marks; and adds the model's."""

import re
import unicodedata

from streamseg.normalise import fold, normalise
from streamseg.writing.marks import COMMA_ENDINGS, FORMS, LONE, SENTENCE_ENDINGS, Ending

_CLOSERS = "\"'”’»)]"
# Titles and initials: the full stop belongs to the word. "I." is a word and a stop.
_ABBREVIATION = re.compile(
    r"\W*(?:mrs?|ms|dr|prof|st|mt|jr|sr|rev|gov|sen|capt|lt|col|sgt|vs|etc|inc|ltd|corp|co|approx|dept|[a-hj-z])\.",
    re.IGNORECASE,
)


def ends_sentence(text: str) -> bool:
    """Whether the word carries a sentence mark. An ellipsis is a hesitation, not an end."""
    return (
        not text[-1:].isalnum()
        and FORMS[text].ending in SENTENCE_ENDINGS
        and not _ABBREVIATION.fullmatch(text.rstrip(_CLOSERS))
    )


def is_lone_mark(text: str) -> bool:
    """A token such as "," or "?!", which belongs to the word before it."""
    ending, enclosure, _ = FORMS[text]
    return enclosure == LONE and ending not in (Ending.NONE, Ending.DASH)


def trailing_mark(text: str) -> str:
    """The word's punctuation as the model writes it: ",", ".", "?" or nothing."""
    ending = FORMS[text].ending
    if ends_sentence(text):
        return "?" if ending == Ending.QUESTION else "."
    return "," if ending in COMMA_ENDINGS else ""


def without_marks(text: str) -> str:
    """A word that a model reads as it would this one, less its marks and capitals."""
    return "uh" if normalise(text) == "uh" else fold(text)


def with_mark(text: str, mark: str) -> str:
    """Adds the mark unless the word has one."""
    last = text.rstrip(_CLOSERS)[-1:] if mark else ""
    return text + mark if last and (last in "%#" or not unicodedata.category(last).startswith("P")) else text
