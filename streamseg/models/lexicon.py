"""Which two rows of the recurrent model's table stand for a word: its own, and that of its last letters."""

from collections.abc import Sequence

from streamseg.models import features
from streamseg.normalise import normalise, normalise_any_language

STEM = "…"  # ends the vocabulary's entries that are only the start of a word; no key ends so
LONGEST_STEM, LONGEST_SUFFIX = 7, 5


class Lexicon:
    """An English model hashes a word's last letters. One for many languages lists `suffixes`, and reads a word that
    it does not know by the longest stem and suffix that it does."""

    def __init__(self, vocabulary: list[str], suffixes: Sequence[str] = ()) -> None:
        self.vocabulary, self.suffixes = vocabulary, list(suffixes)
        self.is_english = not suffixes
        self.key = normalise if self.is_english else normalise_any_language
        self.suffix_rows = features.SUFFIXES if self.is_english else 1 + len(suffixes)
        self.rows = self.suffix_rows + features.RESERVED_IDS + len(vocabulary)
        self._ids = {key: number for number, key in enumerate(vocabulary, features.RESERVED_IDS)}
        self._suffix_ids = {suffix: number for number, suffix in enumerate(suffixes, 1)}

    def __contains__(self, key: str) -> bool:
        return key in self._ids

    def word_id(self, key: str) -> int:
        return self._ids.get(key) or self.stem_id(key)

    def stem_id(self, key: str) -> int:
        """What the word would be read as if it were not in the vocabulary."""
        for length in () if self.is_english else range(min(LONGEST_STEM, len(key)), 0, -1):
            if number := self._ids.get(key[:length] + STEM):
                return number
        return features.UNKNOWN_ID

    def suffix_id(self, key: str) -> int:
        if self.is_english:
            return features.suffix_id(key)
        for length in range(LONGEST_SUFFIX, 0, -1):
            if number := self._suffix_ids.get(key[-length:]):
                return number
        return 0
