"""What `--punctuate` writes: the model's marks and capitals, wherever the text has none of its own."""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from streamseg.events import Word
from streamseg.languages.codes import ENGLISH
from streamseg.normalise import fold
from streamseg.writing import conventions
from streamseg.writing.capitals import ALWAYS, Spellings
from streamseg.writing.marks import FORMS, Ending
from streamseg.writing.punctuation import ends_sentence, with_mark

MEMORY = 40  # words for which a stream's own marks and case are taken to be its habit

# An address, link or path; a tag such as "[Music]", "(laughs)", "<unk>" or "%HESITATION".
_UNTOUCHABLE = re.compile(r"@|://|\w\.[^\W\d]{2}|[/\\]\w+[/\\]|^[\[<%#]|[\]>]$|^\(.*\)$")
_TAG = re.compile(r"[\[<(].*[\]>)]|%[^\W\d]+")
_PRONOUN_I = frozenset({"i", "i'm", "i'll", "i'd", "i've"})


class Verdict(Protocol):
    word: Word
    mark: str
    capital: bool | None  # None if the model has not judged this word


class Prose(Struct, frozen=True, gc=False, array_like=True):
    """Where the writing stands between two segments."""

    starts_sentence: bool = True
    # For how many more words the stream counts as having these of its own.
    marks: int = 0
    capitals: int = 0
    small_letters: int = 0


class Writer:
    def __init__(self, spellings: Spellings, language: str, heeds_marks: bool) -> None:
        self._spellings, self._language, self._heeds_marks = spellings, language, heeds_marks

    def write(self, verdicts: Sequence[Verdict], before: Prose) -> tuple[list[str], Prose]:
        """A segment's words as they are to be shown."""
        texts, language = [verdict.word.text for verdict in verdicts], self._language
        kept = [not text.isalpha() and bool(_UNTOUCHABLE.search(text)) for text in texts]
        plain = [text for text, keep in zip(texts, kept, strict=True) if not keep]
        has_small = any(text != text.upper() for text in plain)
        has_capitals = any(FORMS[text].capital for text in plain)
        cased = has_capitals or before.capitals > 0
        has_marks = self._heeds_marks and any(
            ends_sentence(text) or ((cased or not text[-1].isascii()) and FORMS[text].ending == Ending.COMMA)
            for text in texts
        )
        punctuated = has_marks or before.marks > 0
        shouted = not has_small and not before.small_letters
        marks = [""] * len(texts) if punctuated else _marks_off_tags(verdicts)

        starts = before.starts_sentence
        for index, (text, mark) in enumerate(zip(texts, marks, strict=True)):
            if not kept[index] and not (punctuated and cased):
                spelt_by_writer = cased and not text[-1].isalnum()  # such as "p." or "etc."
                capital = False if spelt_by_writer else verdicts[index].capital
                written = self._cased(text, shouted, capital, starts) if conventions.has_capitals(language) else text
                texts[index] = with_mark(written, mark and conventions.own_mark(mark, text, language))
            starts = mark in (".", "?") or ends_sentence(text) or (starts and bool(_TAG.fullmatch(text)))

        if marks[-1] == "?" and texts[-1].endswith("?") and not kept[0]:  # a sentence ends only where a segment does
            texts[0] = conventions.opening_question(texts[0], language)
        seen = (has_marks, before.marks), (has_capitals, before.capitals), (has_small, before.small_letters)
        return texts, Prose(starts, *(MEMORY if now else max(0, left - len(texts)) for now, left in seen))

    def _cased(self, text: str, shouted: bool, capital: bool | None, starts_sentence: bool) -> str:
        text, language = text.lower() if shouted else text, self._language
        if not text.islower():
            return text
        if capital is None:
            capital = self._spellings.habit(text) == ALWAYS or (language == ENGLISH and fold(text) in _PRONOUN_I)
        if capital:
            return conventions.as_name(text, starts_sentence, self._spellings, language)
        return conventions.opening_sentence(text, language) if starts_sentence else text


def _marks_off_tags(verdicts: Sequence[Verdict]) -> list[str]:
    """A tag takes no mark, so a sentence that ends at one ends at the word before it."""
    marks = [verdict.mark for verdict in verdicts]
    for index in range(len(marks) - 1, 0, -1):
        if marks[index] in (".", "?") and _TAG.fullmatch(verdicts[index].word.text):
            marks[index - 1] = marks[index]
    return marks
