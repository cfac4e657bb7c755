"""Puts words together again, with the spacing that they came with.

The input does not always show it: not between messages, between the entries of a word list, or at a line end.
There the words around decide.
"""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from streamseg.events import Word
from streamseg.writing.spacing import Script, has_letters, has_unspaced, make_one_word, script_of, size_of

LINE_END = "\n"
SPACES = (" ", "\u3000")


class _Habit(NamedTuple):
    always: bool  # the recogniser puts spaces where writers do not, as Vosk does
    mostly_spaced: bool  # most of the words are in a script with spaces


def join_words(words: Sequence[Word]) -> str:
    if not has_unspaced(text := " ".join([word.text for word in words])):
        return text
    return "".join([space + word.text for space, word in zip(["", *spaces_between(words)], words, strict=True)])


def spaces_between(words: Sequence[Word]) -> list[str]:
    """What is written before each word but the first."""
    scripts = [script_of(word.text) for word in words]
    shown = [word.space for word, sides in zip(words[1:], pairwise(scripts), strict=True) if Script.SPACED not in sides]
    habit = _Habit(
        2 * sum(space in SPACES for space in shown) > shown.count(""), 2 * scripts.count(Script.SPACED) > len(words)
    )
    return [
        _likely_space(before, word, {*sides}, habit) if word.space is None or word.space == LINE_END else word.space
        for (before, word), sides in zip(pairwise(words), pairwise(scripts), strict=True)
    ]


def length_of(words: Sequence[Word]) -> float:
    """In words as a reader would count them."""
    return sum([size_of(word.text) for word in words])


def with_lone_mark(first: Word, second: Word) -> Word | None:
    """The two as one word, if the recogniser sent a mark of unspaced text apart from its word."""
    return merged(first, second) if not second.space and make_one_word(first.text, second.text) else None


def merged(first: Word, second: Word) -> Word:
    """One word of two pieces. A mark after the word takes no time."""
    text = first.text + second.text
    if not has_letters(second.text):
        return structs.replace(first, text=text)
    if first.start is None and not has_letters(first.text):
        return structs.replace(second, text=text, space=first.space)
    return structs.replace(first, text=text, end=first.end if second.end is None else second.end, bound=second.bound)


def inside_word(word: Word, following: Word | None) -> bool:
    """Whether a break between the two would, for all that can be told, divide a real word."""
    touches = following is not None and following.space == ""
    return word.bound or (touches and script_of(word.text) is Script.CLUSTERS and not is_mark(word.text[-1]))


def is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" or character == "\u200b"


def _likely_space(before: Word, word: Word, scripts: set[Script], habit: _Habit) -> str:
    if _is_wide_mark(before.text[-1]) or _is_wide_mark(word.text[0]):
        both_spelt = has_letters(before.text) and has_letters(word.text)
        return " " if both_spelt and scripts == {Script.SPACED} else ""
    if scripts == {Script.SPACED} or (Script.CLUSTERS in scripts and (len(scripts) > 1 or word.space == LINE_END)):
        return " "
    return " " if habit.always or (habit.mostly_spaced and Script.SPACED in scripts) else ""


def _is_wide_mark(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F", "H") and is_mark(character)
