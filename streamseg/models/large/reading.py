"""How the language model and its head see a stream, in training and in use.

The language model reads a turn's bare words, a passage at a time. Each starts afresh, shortly before the last ends.
"""

from itertools import accumulate

from msgspec import Struct
from tokenizers import Tokenizer

from streamseg.models import features
from streamseg.normalise import normalise
from streamseg.writing.capitals import ALWAYS, Spellings

PASSAGE_WORDS, OVERLAP = 96, 16  # the marks around a turn count as words
STRIDE = PASSAGE_WORDS - OVERLAP
TURN_END = "\n"
OPENING_TOKEN = 0  # starts every passage
MOST_TOKENS = 4  # of a longer word, the first and the last are read
LONGEST_WORD = 40  # characters
LEAST_ADVICE = 1e-4  # keeps the guide's log odds finite

# The head adds a row for each of: pause, duration, ending, enclosure, capital, habit, and a recent mark.
_SIZES = (features.PAUSES, features.DURATIONS, *[features.WRITING_ROWS] * features.WRITING_FEATURES)
*FIRST_ROWS, FEATURE_ROWS = accumulate(_SIZES, initial=0)
_HAS_MARK_BIT = 4 * (len(_SIZES) - 1)


class Step(Struct, array_like=True, gc=False):
    """A word, or a turn's end."""

    key: str
    code: int  # its features, four bits each
    marked_for: int  # how many further words count as following a mark

    def followed_by(self, key: str, guide_code: int = 0) -> Step:
        before = self.marked_for
        has_mark, code = divmod(guide_code >> features.PAUSE_BIT, 1 << _HAS_MARK_BIT)
        marked_for = features.MARK_MEMORY if has_mark else max(0, before - (key != TURN_END))
        return Step(key, code | (before > 0) << _HAS_MARK_BIT, marked_for)

    def feature_rows(self) -> tuple[int, ...]:
        return tuple([first + (self.code >> 4 * n & 0xF) for n, first in enumerate(FIRST_ROWS)])


def passage_start(step: int) -> int:
    """The first step of the passage in which this one is scored."""
    return max(0, step - OVERLAP) // STRIDE * STRIDE


def key_of(text: str) -> str:
    return _clipped(normalise(text))


def tokens_of(key: str, tokenizer: Tokenizer, spellings: Spellings) -> list[int]:
    """The tokens of a normalised word. Names get back their capitals, which is how the language model knows them."""
    if key != TURN_END:
        key = _clipped(key)
        is_name = key.partition("'")[0] == "i" or spellings.habit(key) == ALWAYS
        key = " " + (spellings.as_name(key) if is_name else key)
    tokens: list[int] = tokenizer.encode(key, add_special_tokens=False).ids or [OPENING_TOKEN]
    del tokens[MOST_TOKENS // 2 : -MOST_TOKENS // 2]
    return tokens


def _clipped(key: str) -> str:
    return key[:LONGEST_WORD].encode(errors="replace").decode()
