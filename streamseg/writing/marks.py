"""How a word is written: the mark after it, the quotes or brackets around it, and its case.

Marks are classed by their Unicode names, so every script's full stops and commas count.
"""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from streamseg.cache import WordCache


class Ending(IntEnum):
    NONE = 0
    COMMA = 1
    STOP = 2
    QUESTION = 3
    EXCLAMATION = 4
    COLON = 5
    SEMICOLON = 6
    ELLIPSIS = 7
    DASH = 8
    DOTTED = 9  # a full stop after others within the word, as in "p.m."


PUNCTUATION = (Ending.COMMA, Ending.STOP, Ending.QUESTION, Ending.EXCLAMATION)  # these show that a stream has marks
COMMA_ENDINGS = (Ending.COMMA, Ending.COLON, Ending.SEMICOLON)  # the models write them all as a comma
SENTENCE_ENDINGS = (Ending.STOP, Ending.QUESTION, Ending.EXCLAMATION)

# An enclosure is what opens before a word, plus three times what closes after it; or LONE.
QUOTE, BRACKET = 1, 2
TAG = BRACKET + 3 * BRACKET
LONE = 9  # a mark with no word

_NAMES = {  # the first that fits
    "INVERTED QUESTION": Ending.NONE,
    "INVERTED EXCLAMATION": Ending.NONE,
    "INVERTED INTERROBANG": Ending.NONE,
    "QUESTION MARK": Ending.QUESTION,
    "INTERROBANG": Ending.QUESTION,
    "EXCLAMATION MARK": Ending.EXCLAMATION,
    "ELLIPSIS": Ending.ELLIPSIS,
    "FULL STOP": Ending.STOP,
    "DANDA": Ending.STOP,
    "SIGN KHAN": Ending.STOP,
    "SIGN SECTION": Ending.STOP,
    "MARK SHAD": Ending.STOP,
    "SEMICOLON": Ending.SEMICOLON,
    "COLON": Ending.COLON,
    "COMMA": Ending.COMMA,
    "DASH": Ending.DASH,
}
_APOSTROPHES = "'‘’"
_PARTS = re.compile(r"([\W_]*)(.*[^\W_])?(.*)", re.DOTALL)
_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]{1,2}")


class Form(NamedTuple):
    ending: Ending
    enclosure: int
    capital: bool  # only beside a small letter: text in capitals throughout must read like text in lower case


def split_word(text: str) -> tuple[str, str, str]:
    """What stands before the first letter or digit, from there to the last, and after it."""
    parts = _PARTS.fullmatch(text)
    assert parts
    return parts[1], parts[2] or "", parts[3]


def read_form(text: str) -> Form:
    before, core, after = split_word(text)
    if not core:
        return Form(_ending("--" if text == "-" else text), LONE, False)
    ending = _ending(after)
    if ending == Ending.STOP and after[0] == "." and _INITIALS.fullmatch(core):
        ending = Ending.DOTTED
    # An apostrophe closes a quotation only after a mark.
    closing = QUOTE if ending and after[-1] in _APOSTROPHES else _enclosing(after)
    return Form(ending, _enclosing(before) + 3 * closing, core[0].isupper() and core != core.upper())


FORMS = WordCache(read_form)


def _ending(marks: str) -> Ending:
    if ".." in marks:
        return Ending.ELLIPSIS
    if "--" in marks:
        return Ending.DASH
    return next((ending for ending in map(_class_of, reversed(marks)) if ending), Ending.NONE)


@lru_cache(maxsize=1024)
def _class_of(character: str) -> Ending:
    if unicodedata.category(character) not in ("Po", "Pd"):
        return Ending.NONE
    name = unicodedata.name(character, "")
    named = next((ending for part, ending in _NAMES.items() if re.search(rf"\b{part}\b", name)), None)
    if named is None and not character.isascii():
        import regex  # slow to load, and few texts get here

        return Ending.STOP if regex.match(r"\p{Sentence_Terminal}", character) else Ending.NONE
    return named or Ending.NONE


def _enclosing(marks: str) -> int:
    for character in marks:
        category = unicodedata.category(character)
        if character in '"„「」『』' or (category in ("Pi", "Pf") and character not in _APOSTROPHES):
            return QUOTE
        if category in ("Ps", "Pe") or character in "<>":
            return BRACKET
    return 0
