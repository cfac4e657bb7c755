"""Turns a clone of NathanDuran/Switchboard-Corpus into the `swda.test` corpus, so that anyone can check the scores.

Usage: python benchmarks/make_swda.py CLONE OUT.jsonl.xz
"""

import re
import sys
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path

from streamseg.training.corpus import Turn
from streamseg.training.folder import write_corpus

_NOTES = re.compile(r"\*.*|\S+=\S+")  # the transcribers' remarks and corrections
_WORD = re.compile(r"[a-z0-9'](?:\S*[a-z0-9'])?")


def units(call: Path) -> Iterator[tuple[str, list[str]]]:
    """Each line is `speaker|text|tag`, and holds one unit."""
    for line in call.read_text("utf-8").splitlines():
        speaker, text, _ = line.split("|")
        if words := _WORD.findall(_NOTES.sub("", text).lower()):
            yield speaker, words


def turns(clone: Path) -> Iterator[Turn]:
    for call in sorted((clone / "swda_data" / "test").glob("*.txt")):
        for speaker, group in groupby(units(call), key=lambda unit: unit[0]):
            said = [words for _, words in group]
            ends = [stop - 1 for stop in accumulate(map(len, said))]
            yield Turn([word for words in said for word in words], ends, f"sw{call.stem}", speaker)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not (found := list(turns(Path(sys.argv[1])))):
        sys.exit(__doc__)
    write_corpus(Path(sys.argv[2]), found)
