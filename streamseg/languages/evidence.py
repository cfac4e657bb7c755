"""What one word says about its language.

A word has a *cost* in each language: how unlikely it is there, beside the language where it is likeliest. The unit is
a quarter of a natural logarithm, so a cost of 9 means about ten times rarer. Common words are listed. Any other word
may be a name, so its letters count for little.
"""

import unicodedata
import zlib
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamseg.cache import WordCache
from streamseg.languages.codes import LANGUAGES, OTHER
from streamseg.normalise import fold
from streamseg.writing.marks import FORMS

PER_NAT = 4
TRIGRAMS = 1 << 15
LENGTHS = 8  # words this long or longer are one class
LETTER_TRUST, MOST_FOR_LETTERS = 0.35, 8  # neighbouring trigrams say much the same thing
WRONG_SCRIPT = 12  # for each of a word's first three letters
WRONG_LETTER = 16
MOST_UNLISTED = 14
MOST_FOR_NAMES = 6  # they belong to no language; a rare word with a capital is taken for one
RARE = 28  # a word whose costs all lie below this is not one of any language's little words
HARMLESS = 8  # a word that costs no more than this is at home in a language

_WRITERS = {
    "LATIN": set(LANGUAGES) - {"ja", "ru", "zh"},
    "CYRILLIC": {"ru", OTHER},
    "CJK": {"ja", "zh"},
    "IDEOGRAPHIC": {"ja", "zh"},
    "HIRAGANA": {"ja"},
    "KATAKANA": {"ja"},
    "KATAKANA-HIRAGANA": {"ja"},
}


class EvidenceTables(Struct):
    """The body of the file. Each row has a byte for each of LANGUAGES."""

    checksums: bytes  # of the listed words: uint32, little-endian, in rising order
    words: bytes  # a row of costs for each
    trigrams: bytes  # a row of costs for each hashed run of three letters
    alphabets: list[str]  # the letters of each language but the last
    lengths: bytes  # a row for each length: the cost of a word of that length not being listed


class Evidence(NamedTuple):
    at_home: int  # a bit for each language
    costs: bytes
    key: str


def checksum(key: str) -> int:
    return zlib.crc32(key.encode(errors="surrogatepass"))


def trigrams_of(key: str) -> list[int]:
    padded = f" {key[:24]} "
    return [checksum(padded[at : at + 3]) % TRIGRAMS for at in range(len(padded) - 2)]


def is_latin(key: str) -> bool:
    return unicodedata.name(key[0], "").startswith("LATIN")


def telling_key(text: str) -> str:
    """The word's folded letters, or nothing if it is a number, an address, a tag or the like."""
    key = fold(text)
    is_plain = not (text[0] in "[<%#@" or any(character.isdigit() or character in "@/_\\=" for character in key))
    return key if is_plain else ""


class Witness:
    def __init__(self, tables: EvidenceTables) -> None:
        self._checksums = np.frombuffer(tables.checksums, "<u4").astype(np.uint32).data
        self._words = tables.words
        self._trigrams = np.frombuffer(tables.trigrams, np.uint8).reshape(TRIGRAMS, len(LANGUAGES))
        self._lengths = np.frombuffer(tables.lengths, np.uint8).reshape(LENGTHS, len(LANGUAGES))
        self._alphabets = list(map(frozenset, tables.alphabets))
        self.evidence = WordCache(self._weigh)

    def _weigh(self, text: str) -> Evidence:
        key = telling_key(text)
        if not key:
            return Evidence(-1, bytes(len(LANGUAGES)), key)
        listed = self._listed(key)
        costs = listed or self._spelt(key)
        if FORMS[text].capital and is_latin(key) and (not listed or max(costs) < RARE):
            # Least of all does a name speak for an unknown language, though its letters may fit no known one.
            costs = bytes([*(min(cost, MOST_FOR_NAMES) for cost in costs[:-1]), MOST_FOR_NAMES])
        return Evidence(sum([1 << place for place, cost in enumerate(costs) if cost <= HARMLESS]), costs, key)

    def _listed(self, key: str) -> bytes:
        at = bisect_left(self._checksums, wanted := checksum(key))
        is_listed = at < len(self._checksums) and self._checksums[at] == wanted
        return self._words[at * len(LANGUAGES) : (at + 1) * len(LANGUAGES)] if is_listed else b""

    def _spelt(self, key: str) -> bytes:
        writers = _WRITERS.get(unicodedata.name(key[0], "").partition(" ")[0], {OTHER})
        writes = np.array([language in writers for language in LANGUAGES])
        letters = LETTER_TRUST * self._trigrams[trigrams_of(key)].sum(0)
        costs = self._lengths[min(len(key), LENGTHS) - 1] + np.minimum(
            letters - letters[writes].min(), MOST_FOR_LETTERS
        )
        if OTHER in writers and not key.isascii():
            own_letters = set(filter(str.isalpha, key))
            costs[:-1] += [WRONG_LETTER * (not own_letters <= alphabet) for alphabet in self._alphabets]
        costs = np.minimum(costs - costs[writes].min(), MOST_UNLISTED)
        costs = np.where(writes, costs, WRONG_SCRIPT * min(len(key), 2 if key.isascii() else 3))
        return bytes(np.rint(costs).astype(np.uint8))
