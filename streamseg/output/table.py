"""Segments as rows of CSV. A row cannot be taken back, so this output waits for finals and has no corrections."""

import csv
import io
import re

from streamseg.events import Event, Segment
from streamseg.output import printable

COLUMNS = ("stream", "index", "start", "end", "speaker", "text")
BOM = "\ufeff"  # without it, Excel reads UTF-8 as Windows-1252

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_VALUE = re.compile(r"(?i)[$€£(]?\.?\d[\d\s.,:/%)e+-]*(?:[ap]m)?|true|false")  # "007" would become 7, and "1/2" a date
# Where the list separator is a semicolon, a spreadsheet ignores our quotes and starts a cell after each one.
_FORMULA_INSIDE = re.compile(r'(?<=;)(?="*[=+\-@])')


class TableWriter:
    def __init__(self, terminal: bool) -> None:
        self._header = ("" if terminal else BOM) + ",".join(COLUMNS) + "\r\n"

    def __call__(self, events: list[Event]) -> bytes:
        rows = io.StringIO()
        csv.writer(rows).writerows(
            (_cell(e.stream), e.index, e.start, e.end, _cell(e.speaker or ""), _cell(e.text, is_prose=True))
            for e in events
            if isinstance(e, Segment)
        )
        header, self._header = self._header, ""
        return (header + rows.getvalue()).encode()


def _cell(text: str, is_prose: bool = False) -> str:
    """An apostrophe in front keeps a spreadsheet from computing or converting it."""
    text = _FORMULA_INSIDE.sub("'", printable(text))
    return "'" + text if _FORMULA.match(text) or (is_prose and _VALUE.fullmatch(text)) else text
