"""Tells that "twenty five dollars" and "$25" are one thing said, which recognisers write either way."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_CARDINALS = (
    {name: value for value, name in enumerate(_SMALL.split())}
    | {name: 10 * value for value, name in enumerate(_TENS.split(), 2)}
    | {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
)
_VALUES = (
    _CARDINALS
    | {re.sub("y$", "ie", name) + "th": value for name, value in _CARDINALS.items()}
    | {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
)
# After a number, these become a sign or a mark.
_UNWRITTEN = frozenset(
    {"and", "point", "percent", "dollar", "dollars", "cent", "cents", "euro", "euros", "pound", "pounds", "o'clock"}
)
_FIGURES = re.compile(r"(\d{1,15})(?:st|nd|rd|th)?")
_SEPARATORS = re.compile(r"(?<=\d)(?:,|:00\b|:)")


def in_figures(keys: Iterable[str]) -> Iterator[str]:
    """Folded words, with each run of numbers as one string of digits."""
    for is_number, run in groupby(_read(keys), key=lambda item: isinstance(item, int)):
        if is_number:
            yield _digits(map(int, run))
        else:
            yield from map(str, run)


def _read(keys: Iterable[str]) -> Iterator[str | int]:
    after_number = False
    for part in (part for key in keys for part in _SEPARATORS.sub("", key).split("-")):
        if figures := _FIGURES.fullmatch(part):
            yield from [0] * (len(figures[1]) - len(str(int(figures[1])))) + [int(figures[1])]
        elif part in _VALUES or (after_number and part == "oh"):
            yield _VALUES.get(part, 0)
        elif not (after_number and part in _UNWRITTEN):
            after_number = False
            yield part
            continue
        after_number = True


def _digits(values: Iterable[int]) -> str:
    """A value joins the number before it where that has room: 20, 5 is "25", but 19, 84 is "1984"."""
    numbers: list[int] = []
    for value in values:
        last = numbers[-1] if numbers else 0
        if value in (100, 10**3, 10**6, 10**9) and last % value:
            numbers[-1] += last % value * (value - 1)
        elif value and last > 10 and last % 10 ** len(str(value)) == 0:
            numbers[-1] += value
        else:
            numbers.append(value)
    return "".join(map(str, numbers))
