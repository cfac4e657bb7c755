"""Rows of figures, and their percentiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]


def percentiles(name: str, values: Sequence[float], scale: float = 1.0, levels: tuple[int, ...] = (50, 99, 100)) -> Row:
    found = np.percentile(values, levels) * scale if len(values) else [None] * len(levels)
    keys = [name.format("max" if level == 100 else f"p{level}") for level in levels]
    return {key: None if value is None else round(float(value), 3) for key, value in zip(keys, found, strict=True)}


def as_table(rows: list[Row], across: bool = True) -> str:
    """With `across`, each row is a column headed by its first value."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[name.replace("_", " "), *(_cell(row.get(name)) for row in rows)] for name in names]
    if not across:
        cells = [list(line) for line in zip(*cells, strict=True)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            [line[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(line[1:], widths[1:], strict=True))]
        )
        for line in cells
    )


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
