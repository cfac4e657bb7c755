"""Reads the recogniser's punctuation, and writes the model's."""

import re
import unicodedata

from streamseg.normalise import fold

_SENTENCE_MARKS = ".?!。？！؟।"
_PAUSE_MARKS = ",;:"
_CLOSERS = "\"'”’»)]"
# A quick test on a word's last character, before the dearer `ends_sentence`.
POSSIBLE_ENDINGS = frozenset(_SENTENCE_MARKS + _CLOSERS + _PAUSE_MARKS)

# Titles, initials and "u.s." or "p.m.": the full stop belongs to the word. "I." is a word and a stop.
_ABBREVIATION = re.compile(
    r"\W*(?:mrs?|ms|dr|prof|st|mt|jr|sr|rev|gov|sen|capt|lt|col|sgt|vs|etc|inc|ltd|corp|co|approx|dept"
    r"|[a-hj-z]|(?:[a-z]{1,2}\.)+[a-z])\.",
    re.IGNORECASE,
)
_PRONOUN_I = frozenset({"i", "i'm", "i'll", "i'd", "i've"})


def ends_sentence(text: str) -> bool:
    """Whether the word carries a sentence mark. An ellipsis is a hesitation, not an end."""
    text = text.rstrip(_CLOSERS)
    return text.endswith(tuple(_SENTENCE_MARKS)) and not text.endswith("..") and not _ABBREVIATION.fullmatch(text)


def is_lone_mark(text: str) -> bool:
    """A token such as "," or "?!", which belongs to the word before it."""
    return not text.strip(_SENTENCE_MARKS + _PAUSE_MARKS)


def trailing_mark(text: str) -> str:
    """The word's punctuation as the model knows it: ",", ".", "?" or nothing."""
    bare = text.rstrip(_CLOSERS)
    if ends_sentence(bare):
        return "?" if bare[-1] in "?？؟" else "."
    return "," if bare.endswith(tuple(_PAUSE_MARKS)) else ""


def choose_mark(ends_here: bool, cut: bool, sentence: float, comma: float, question: float) -> str:
    """The mark that the model's scores call for after a word."""
    if ends_here:
        return "?" if question > sentence / 2 else "."
    return "," if comma + sentence > (0.3 if cut else 0.5) else ""


def punctuate(text: str, mark: str, starts_sentence: bool) -> str:
    """Adds the mark unless the word has one, and a capital where English wants it."""
    if text.islower() and (starts_sentence or (text[0] == "i" and len(text) < 7 and fold(text) in _PRONOUN_I)):
        opening = len(text) - len(text.lstrip("\"'“‘(¿¡"))
        text = text[:opening] + text[opening:].capitalize()
    if mark:
        last = text.rstrip(_CLOSERS)[-1:]
        if last and (last in "%#" or not unicodedata.category(last).startswith("P")):
            return text + mark
    return text


def punctuate_all(texts: list[str], marks: list[str], starts_sentence: bool) -> tuple[list[str], bool]:
    """The words with their marks and capitals, and whether the word after them starts a sentence."""
    written = []
    for text, mark in zip(texts, marks, strict=True):
        word = punctuate(text, mark, starts_sentence)
        # "plan b" and a full stop of our own is no initial.
        starts_sentence = not word[-1].isalnum() and (
            (mark in (".", "?") and len(word) > len(text)) or ends_sentence(word)
        )
        written.append(word)
    return written, starts_sentence
