"""Counts what languages/evidence.py needs to tell the languages apart.

There is no text in the other languages. Each known language stands in for them in turn, as the rest would see it.
"""

from collections import defaultdict

import numpy as np

from streamseg.languages.codes import ENGLISH, LANGUAGES
from streamseg.languages.evidence import (
    LENGTHS,
    MOST_FOR_NAMES,
    PER_NAT,
    TRIGRAMS,
    EvidenceTables,
    checksum,
    is_latin,
    telling_key,
    trigrams_of,
)
from streamseg.training.recurrent.data import Array, Table
from streamseg.writing.capitals import ALWAYS, Spellings

LISTED, LISTED_IN_ENGLISH = 5_000, 12_000  # words of each language
SPELT = 60_000  # words of each language that its trigrams are counted on
COUSIN = 0.12  # an unknown language may be close to a known one, English apart, and use its words so often
OWN_LETTER = 2e-4  # a language's alphabet has the letters that are in this share of its words
COMMON = 5e-4  # a word above this share is no name, and other languages seldom borrow it
BORROWED_COMMON, BORROWED_RARE = 0.0007, 0.03  # its rate in another language, beside that in its own


def count_words(tables: list[Table]) -> dict[str, float]:
    """Each word's share of one language's text, commonest first."""
    shares: defaultdict[str, float] = defaultdict(float)
    for table in tables:
        each = 1 / len(table.spelling) / len(tables)
        for text, count in zip(table.spellings, np.bincount(table.spelling).tolist(), strict=True):
            shares[telling_key(text)] += count * each
    shares.pop("", None)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def build_evidence(shares: dict[str, dict[str, float]], spellings: Spellings) -> EvidenceTables:
    known = [shares[language] for language in LANGUAGES[:-1]]
    lists = [set(list(words)[: LISTED_IN_ENGLISH if words is shares[ENGLISH] else LISTED]) for words in known]
    keys = sorted({checksum(key): key for key in sorted(set.union(*lists))}.values(), key=checksum)
    rates = np.array([[words.get(key, 0) for words in known] for key in keys])
    best = rates.max(1, keepdims=True)
    borrowed = best * np.clip(BORROWED_COMMON * (COMMON / best) ** 0.8, BORROWED_COMMON, BORROWED_RARE)
    elsewhere = (rates.sum(1, keepdims=True) - best) / (len(known) - 1)
    elsewhere += COUSIN * rates[:, 1:].max(1, keepdims=True)
    is_name = np.array([spellings.habit(key) == ALWAYS and is_latin(key) for key in keys])
    borrowed[is_name] = best[is_name] / np.expm1(MOST_FOR_NAMES / PER_NAT)
    return EvidenceTables(
        checksums=np.array(list(map(checksum, keys)), "<u4").tobytes(),
        words=_costs(np.hstack([rates, elsewhere]) + borrowed),
        trigrams=_costs(_trigram_rates(known)),
        alphabets=list(map(_alphabet, known)),
        lengths=_costs(_unlisted_rates(known, lists)),
    )


def _alphabet(words: dict[str, float]) -> str:
    shares: defaultdict[str, float] = defaultdict(float)
    for key, share in words.items():
        for letter in set(key):
            shares[letter] += share
    return "".join(sorted(letter for letter, share in shares.items() if share >= OWN_LETTER))


def _trigram_rates(known: list[dict[str, float]]) -> Array:
    counts = [
        np.bincount([trigram for key in list(words)[:SPELT] for trigram in trigrams_of(key)], minlength=TRIGRAMS)
        for words in known
    ]
    rates = np.stack([(count + 0.1) / (count + 0.1).sum() for count in counts], 1)
    # An unknown language has some of everyone's letters, and some of its own.
    return np.column_stack([rates, 0.7 * rates.mean(1) + 0.3 / TRIGRAMS])


def _unlisted_rates(known: list[dict[str, float]], lists: list[set[str]]) -> Array:
    def unlisted(words: dict[str, float], listed: set[str]) -> Array:
        lengths = [min(len(key), LENGTHS) - 1 for key in words if key not in listed]
        return np.bincount(lengths, [share for key, share in words.items() if key not in listed], LENGTHS)

    own = [unlisted(words, set.union(*lists)) for words in known]
    strange = [unlisted(words, set.union(*lists[:at], *lists[at + 1 :])) for at, words in enumerate(known)]
    # Speech on other subjects has more unlisted words than the text that the lists came from.
    return np.column_stack([*(1.5 * rates + 0.0007 for rates in own), np.mean(strange, 0) + 1e-6])


def _costs(rates: Array) -> bytes:
    costs = PER_NAT * np.log(rates.max(1, keepdims=True) / rates)
    return bytes(np.rint(costs).clip(0, 255).astype(np.uint8).tobytes())
