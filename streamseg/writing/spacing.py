"""Where the words of a text are, with or without spaces between them.

White space always parts words. Within a run of text without any:
- each Han or kana character is a word;
- Thai, Lao, Khmer, Burmese and Tibetan come in pieces of about a word's length;
- anything else, such as "iPhone" or "3.5%", is one word up to the next of those or the next wide mark.
Opening marks go with the word after them, and all other marks with the word before.
"""

import re
from enum import Enum
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from streamseg.cache import WordCache

if TYPE_CHECKING:
    from regex import Pattern

LONGEST_WORD = 8  # characters; a recogniser's entry, or a run between spaces, that has more is a phrase

# The Unicode blocks of those scripts and their marks. Text outside them never loads the full grammar.
_UNSPACED_BLOCKS = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe10-\ufe6f\uff00-\uff9f"
    "\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
_PIECE = 5  # grapheme clusters
_CHARACTER = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}〆ーｰ]&&[\p{L}\p{Nl}]]"
_CLUSTERED = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]&&\p{L}]"
_OPENING = r"[\p{Ps}\p{Pi}\p{Sc}¿¡\#@＃＠]"
_WIDE_MARK = r"[[\p{ea=W}\p{ea=F}\p{ea=H}]&&\p{P}]"
_MARK = r"[^\p{L}\p{N}]"
_OTHER = rf"[[\p{{L}}\p{{N}}]--{_CHARACTER}--{_CLUSTERED}]"
# A grapheme cluster, with the vowel that is written before it and the letters that are stacked under it.
_CLUSTER = rf"(?={_CLUSTERED}) [เ-ไເ-ໄ]? \X (?: (?<=[\u1039\u17d2]) \X )*+"
_INNER = rf"[{_MARK}--{_WIDE_MARK}]++ | (?<=\d) [．：－／] (?=\d) | (?<=[０-９]) ， (?=[０-９])"
_WORD = rf"""
    {_MARK}*+
    (?: (?={_CHARACTER}) \X | (?:{_CLUSTER}){{1,{_PIECE}}}+ | {_OTHER}++ (?: (?:{_INNER}) {_OTHER}++ )*+ )
    (?: {_MARK}*+ \Z | (?: (?! {_OPENING} | (?<=[:：])["'] ) {_MARK} )*+ )
    | .+
"""
_RUN = re.compile(r"\S*")
_MOST_MARKS = 16  # that are gathered on one word when they come one by one


class Script(Enum):
    SPACED = 0
    CHARACTERS = 1  # Chinese and Japanese
    CLUSTERS = 2  # Thai and the like


@cache
def _compiled(pattern: str) -> Pattern[str]:
    import regex

    return regex.compile(pattern, regex.VERBOSE | regex.V1 | regex.DOTALL)


def has_unspaced(text: str) -> bool:
    """Whether any of the text is in a script that is written without spaces."""
    return not text.isascii() and _UNSPACED_BLOCKS.search(text) is not None


def split_run(run: str) -> list[str]:
    """The words of a run of text without white space. Together they are the run."""
    return _compiled(_WORD).findall(run) if has_unspaced(run) else [run]


def split_words(text: str) -> list[str]:
    """The words of a text, as the models read them."""
    if not has_unspaced(text):
        return text.split()
    return [word for run in text.split() for word in split_run(run)]


def has_letters(text: str) -> bool:
    """Digits count too."""
    return text.isalnum() or any(map(str.isalnum, text))


def graphemes(text: str) -> list[str]:
    return _compiled(r"\X").findall(text)


def rest_of_word(word: str, text: str) -> str:
    """The start of a text that goes on with the word just before it."""
    run = found[0] if (found := _RUN.match(text)) else ""
    if not has_unspaced(word + run):
        return run
    return run[: next(stop for stop in accumulate(map(len, split_run(word + run))) if stop >= len(word)) - len(word)]


def make_one_word(first: str, second: str) -> bool:
    """Whether one of two neighbours in unspaced text is only a mark, which belongs to the other."""
    if len(first) > _MOST_MARKS or (has_letters(first) and has_letters(second)):
        return False
    return has_unspaced(both := first + second) and split_run(both + "字") == [both, "字"]


def _script_of(word: str) -> Script:
    if not has_unspaced(word):
        return Script.SPACED
    if _compiled(_CHARACTER).search(word):
        return Script.CHARACTERS
    return Script.CLUSTERS if _compiled(_CLUSTERED).search(word) else Script.SPACED


script_of = WordCache(_script_of).__getitem__


def size_of(word: str) -> float:
    """What a word counts for where a length is given in words. Chinese and Japanese words have about two characters."""
    return 0.5 if not word.isascii() and script_of(word) is Script.CHARACTERS else 1.0
