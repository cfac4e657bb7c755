"""The recurrent model's view of a word, shared by training and inference.

A word's input is a sum of rows of one embedding table, laid out as
`pauses | durations | repeats | writing | suffixes | words`.

Writing is five features: the word's ending, enclosure and capital (writing/marks.py), its habit
(writing/capitals.py), and whether
the stream has had marks lately. Each has a block of rows, and adds none when it is 0.
"""

import zlib
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from streamseg.writing.capitals import Spellings
from streamseg.writing.marks import PUNCTUATION, read_form

# Seconds. The odd last digit keeps times in whole milliseconds off the edges, where rounding would decide.
PAUSE_EDGES = (0.0155, 0.0655, 0.1255, 0.2055, 0.3255, 0.5055, 0.8055, 1.3055, 2.5055)
DURATION_EDGES = (0.0055, 0.0855, 0.1355, 0.1955, 0.2755, 0.3755, 0.5055, 0.7055, 1.1055)
LONG_PAUSE = 7  # the first bucket above half a second
PAUSES = len(PAUSE_EDGES) + 2  # bucket 0 is "unknown"
DURATIONS = len(DURATION_EDGES) + 1  # bucket 0 is "unknown": no word takes no time
REPEAT_REACH = 5  # the feature is how many words back the same word stood, or 0
SUFFIXES = 2048  # where they are hashed
WRITING_FEATURES, WRITING_ROWS = 5, 16
MARK_MEMORY = 60  # words for which a stream counts as punctuated after a mark, whatever turns end meanwhile

FIRST_DURATION = PAUSES
FIRST_REPEAT = FIRST_DURATION + DURATIONS
FIRST_WRITING = FIRST_REPEAT + REPEAT_REACH + 1
FIRST_SUFFIX = FIRST_WRITING + WRITING_FEATURES * WRITING_ROWS

END_ID, START_ID, UNKNOWN_ID = range(3)
RESERVED_IDS = 3

# Where each part of a word's input lies in its code, the one integer that the kernel takes. The word is at 0.
SUFFIX_BIT, PAUSE_BIT, DURATION_BIT, WRITING_BIT = 18, 32, 36, 40


def suffix_id(key: str) -> int:
    return zlib.crc32(key[-3:].encode(errors="surrogatepass")) % SUFFIXES


def writing(text: str, spellings: Spellings) -> tuple[int, int, int, int, int]:
    """The writing features, four bits each. The last says that this word has a mark; the kernel remembers it."""
    ending, enclosure, capital = read_form(text)
    return ending, enclosure, capital, spellings.habit(text), ending in PUNCTUATION


def pack[Code: (int, NDArray[Any])](word: Code, suffix: Code, writing: Iterable[Code]) -> Code:
    """The code of a word without times, or those of many."""
    code: Code = word | suffix << SUFFIX_BIT
    for feature, value in enumerate(writing):
        code |= value << WRITING_BIT + 4 * feature
    return code
