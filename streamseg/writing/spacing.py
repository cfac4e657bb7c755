"""Where the words of a text are, with or without spaces between them, and how words are put together again.

White space always parts words. Within a run of text without any:
- each Han or kana character is a word;
- Thai, Lao, Khmer, Burmese and Tibetan come in pieces of about a word's length;
- anything else, such as "iPhone" or "3.5%", is one word up to the next of those or the next wide mark.
Opening marks go with the word after them, and all other marks with the word before.
"""

import re
from collections.abc import Callable
from functools import cache

join_words = " ".join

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


@cache
def _word_finder() -> Callable[[str], list[str]]:
    import regex

    find: Callable[[str], list[str]] = regex.compile(_WORD, regex.VERBOSE | regex.V1 | regex.DOTALL).findall
    return find


def has_unspaced(text: str) -> bool:
    """Whether any of the text is in a script that is written without spaces."""
    return not text.isascii() and _UNSPACED_BLOCKS.search(text) is not None


def split_run(run: str) -> list[str]:
    """The words of a run of text without white space. Together they are the run."""
    return _word_finder()(run) if has_unspaced(run) else [run]


def split_words(text: str) -> list[str]:
    """The words of a text, as the models read them."""
    if not has_unspaced(text):
        return text.split()
    return [word for run in text.split() for word in split_run(run)]
