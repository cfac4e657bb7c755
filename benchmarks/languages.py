"""Scores the default set-up, with no model or language given, on punctuated dev text in twelve languages.

    python benchmarks/languages.py FOLDER [SET...]

FOLDER holds files such as de_ted.dev.txt.xz: a sentence to a line, and a blank line between turns.
"""

import lzma
import sys
from itertools import accumulate
from pathlib import Path

import streamseg
from streamseg.bench.table import as_table
from streamseg.writing.marks import COMMA_ENDINGS, FORMS, SENTENCE_ENDINGS, Ending, split_word
from streamseg.writing.spacing import split_words

HEADLINE = "de_ted es_ted fr_ted it_ted nl_ted pt_ted ru_ted pl_poleval ja_ami zh_ted"
FURTHER = "pl_3b1b pt_rodaviva zh_vcsum ro_ted"


def places(texts: list[str]) -> list[int]:
    """Where each text ends, in letters and digits, so that it does not matter how words are divided."""
    return list(accumulate(sum(map(str.isalnum, text)) for text in texts))


def inner(texts: list[str]) -> set[int]:
    ends = places(texts)
    return set(ends) - {0, *ends[-1:]}


def marked(text: str, endings: tuple[Ending, ...]) -> set[int]:
    words = split_words(text)
    return {place for place, word in zip(places(words), words, strict=True) if FORMS[word].ending in endings} & inner(
        words
    )


def capitals(text: str, sentence_ends: set[int]) -> set[int]:
    """Those inside sentences."""
    words = split_words(text)
    starts = zip([0, *places(words)], words, strict=False)
    return {place for place, word in starts if word != word.lower()} - sentence_ends - {0}


def f1(pairs: list[tuple[set[int], set[int]]]) -> float:
    return round(2 * sum(len(a & b) for a, b in pairs) / max(1, sum(len(a) + len(b) for a, b in pairs)), 3)


def measure(folder: Path, name: str) -> dict[str, str | float]:
    text = lzma.decompress((folder / f"{name}.dev.txt.xz").read_bytes()).decode()
    turns = [turn.strip().split("\n") for turn in text.split("\n\n") if turn.strip()]
    space = "" if name[:2] in ("ja", "zh") else " "
    written = [space.join(lines) for lines in turns]
    bare = [space.join(filter(None, (split_word(word)[1].lower() for word in split_words(turn)))) for turn in written]
    from_bare, from_written = (by_turn(texts, punctuate=texts is bare) for texts in (bare, written))
    truth, restored = list(map(inner, turns)), list(map(" ".join, from_bare))
    ends = [own | marked(ours, SENTENCE_ENDINGS) for own, ours in zip(truth, restored, strict=True)]

    def against_truth(found: list[set[int]]) -> float:
        return f1(list(zip(found, truth, strict=True)))

    def marks_f1(endings: tuple[Ending, ...]) -> float:
        return f1([(marked(a, endings), marked(b, endings)) for a, b in zip(restored, written, strict=True)])

    return {
        "set": name,
        "sentences": against_truth(list(map(inner, from_bare))),
        "commas": marks_f1(COMMA_ENDINGS),
        "questions": marks_f1((Ending.QUESTION,)),
        "capitals": f1([(capitals(a, at), capitals(b, at)) for a, b, at in zip(restored, written, ends, strict=True)]),
        "sentences_as_written": against_truth(list(map(inner, from_written))),
        "cut_at_every_mark": against_truth([marked(turn, SENTENCE_ENDINGS) for turn in written]),
    }


def by_turn(turns: list[str], punctuate: bool) -> list[list[str]]:
    """One stream, as a recogniser would send it."""
    segmenter = streamseg.Segmenter(unit="sentence", punctuate=punctuate)
    return [[event.text for event in segmenter.write(turn) + segmenter.end_turn()] for turn in turns]


if __name__ == "__main__":
    rows = [measure(Path(sys.argv[1]), name) for name in sys.argv[2:] or f"{HEADLINE} {FURTHER}".split()]
    print(as_table(rows))
    headline = [float(row["sentences"]) for row in rows if row["set"] in HEADLINE.split()]
    print(f"mean of {len(headline)} sets: {sum(headline) / max(1, len(headline)):.3f}")
