"""The recurrent model's view of a word, shared by training and inference.

A word's input is the sum of five rows of one embedding table, laid out as
`pauses | durations | repeats | suffixes | words`.
"""

import zlib

# Seconds. The odd last digit keeps times in whole milliseconds off the edges, where rounding would decide.
PAUSE_EDGES = (0.0155, 0.0655, 0.1255, 0.2055, 0.3255, 0.5055, 0.8055, 1.3055, 2.5055)
DURATION_EDGES = (0.0055, 0.0855, 0.1355, 0.1955, 0.2755, 0.3755, 0.5055, 0.7055, 1.1055)
LONG_PAUSE = 7  # the first bucket above half a second
PAUSES = len(PAUSE_EDGES) + 2  # bucket 0 is "unknown"
DURATIONS = len(DURATION_EDGES) + 1  # bucket 0 is "unknown": no word takes no time
REPEAT_REACH = 5  # the feature is how many words back the same word stood, or 0
SUFFIXES = 2048

FIRST_DURATION = PAUSES
FIRST_REPEAT = FIRST_DURATION + DURATIONS
FIRST_SUFFIX = FIRST_REPEAT + REPEAT_REACH + 1
FIRST_WORD = FIRST_SUFFIX + SUFFIXES

END_ID, START_ID, UNKNOWN_ID = range(3)
RESERVED_IDS = 3


def suffix_id(key: str) -> int:
    return zlib.crc32(key[-3:].encode(errors="surrogatepass")) % SUFFIXES
