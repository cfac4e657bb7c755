"""Text that is cut anywhere, even inside a word, as a language model emits it."""

import re
from collections.abc import Iterator

from streamseg.errors import InputError
from streamseg.limits import MAX_WORD_CHARS

_BOM = "\ufeff"
_WORD = re.compile(rf"[^\s{_BOM}](?:\S*[^\s{_BOM}])?")
_BLANKS = re.compile(r"[^\r\n]+")
_LINE_ENDS_KEPT = 8  # characters; more than any start of a blank line needs


def whole_words(text: str) -> tuple[str, str]:
    """The part of the text that no fragment can change, and what must be read again with the next one.

    That is an unfinished word, or white space that may be the start of a blank line.
    """
    text = text.replace(_BOM, "")
    if text[-1:].isspace() or not text:
        return text, _BLANKS.sub(" ", text[len(text.rstrip()) :])[-_LINE_ENDS_KEPT:]
    unfinished = text.rsplit(None, 1)[-1]
    if len(unfinished) > MAX_WORD_CHARS:
        raise InputError(f"a word is longer than the limit of {MAX_WORD_CHARS} characters")
    return text[: -len(unfinished)], unfinished


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each word of a text starts and ends."""
    return (word.span() for word in _WORD.finditer(text))
