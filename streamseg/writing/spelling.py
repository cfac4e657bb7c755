"""What is left of words when the ways of writing them are taken away."""

from collections.abc import Sequence

from streamseg.cache import WordCache
from streamseg.events import Word
from streamseg.normalise import fold
from streamseg.writing.numbers import in_figures

_folded = WordCache(fold)


def spellings(words: Sequence[Word]) -> list[str]:
    """Each word without its case and marks."""
    return [_folded[word.text] for word in words]


def letters(words: Sequence[Word]) -> str:
    """The same whatever the case, marks, spaces and spelling of numbers."""
    return "".join(in_figures(spellings(words)))
