"""Chooses the words, stems and suffixes that the many-language model lists."""

from collections import Counter, defaultdict

import numpy as np

from streamseg.models.lexicon import LONGEST_STEM, LONGEST_SUFFIX, STEM, Lexicon
from streamseg.normalise import normalise_any_language
from streamseg.training.recurrent.data import Table

WORDS, STEMS, SUFFIXES = 86_000, 20_000, 8_000
MOST_VOTES = 3  # a stem or suffix is for words that are not listed, so a common word must not vouch for it alone


def weigh_words(tables: list[Table]) -> dict[str, float]:
    """Each key's share of the training text, commonest first."""
    weights: defaultdict[str, float] = defaultdict(float)
    for table in tables:
        each = table.use.share / len(table.spelling)
        for text, count in zip(table.spellings, np.bincount(table.spelling).tolist(), strict=True):
            weights[normalise_any_language(text)] += count * each
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


def choose_lexicon(weights: dict[str, float]) -> Lexicon:
    keys = list(weights)
    words, least = keys[:WORDS], weights[keys[:WORDS][-1]]
    stems: Counter[str] = Counter()
    suffixes: Counter[str] = Counter()
    for key in keys:
        votes = 1 + int(MOST_VOTES * min(1, weights[key] / least))
        for length in range(1, min(LONGEST_STEM, len(key) - 1) + 1):
            stems[key[:length] + STEM] += votes
        for length in range(1, min(LONGEST_SUFFIX, len(key) - 1) + 1):
            suffixes[key[-length:]] += votes
    return Lexicon(
        words + [stem for stem, _ in stems.most_common(STEMS)], [suffix for suffix, _ in suffixes.most_common(SUFFIXES)]
    )
