"""Text that is cut anywhere, even inside a word, as a language model emits it or a pipe delivers it."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from streamseg.writing.spacing import LONGEST_WORD, has_unspaced, split_run

BOM = "\ufeff"
_RUN = re.compile(rf"[^\s{BOM}](?:\S*[^\s{BOM}])?")


def unfinished(text: str, touches: bool) -> str:
    """The end of a text that the next fragment may change. `touches`: the text starts within a run without spaces."""
    if not text or text[-1].isspace():
        return ""
    run = text.rsplit(None, 1)[-1]
    if not has_unspaced(run):
        return run
    *earlier, last = split_run(run)
    # If a space follows soon, these characters are one word of the recogniser's.
    may_be_word = len(earlier) <= LONGEST_WORD and all(part[-1].isalnum() for part in earlier)
    return run if may_be_word and not (touches and run == text) else last


def last_blank(text: str) -> str:
    """One character for the white space at the end of a text, which is read again with the next fragment."""
    blank = text[len(text.rstrip()) :]
    if len(blank) < 2:
        return blank
    return "\n" if "\n" in blank else "\r" if "\r" in blank else " "


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each word of a text starts and ends."""
    for run in _RUN.finditer(text):
        places = [at for at in range(*run.span()) if text[at] != BOM]  # the segmenter never sees a BOM
        for first, stop in pairwise(accumulate(map(len, split_run(run[0].replace(BOM, ""))), initial=0)):
            yield places[first], places[stop - 1] + 1
