"""Brings the body of an older model file up to the present version."""

from typing import Any

import numpy as np


def upgrade(kind: str, version: int, body: Any) -> Any:
    """The body is not checked yet, so a damaged one may raise ValueError, LookupError, TypeError or AttributeError."""
    if kind == "recurrent" and version == 1:
        _declare_outputs(body)
        _make_room(body)
    return body


def _declare_outputs(body: Any) -> None:
    """Version 1 always had the same four outputs, and its other fields told which of them were learnt."""
    learnt = {*body["thresholds"], *(("sentence", "comma", "question") if body.pop("punctuates") else ())}
    body["outputs"] = sorted(learnt)
    for levels in body["thresholds"].values():
        levels["usual"] = levels.pop("due")


def _make_room(body: Any) -> None:
    """Version 2 has more inputs and outputs. Their weights are zero, and a long silence scores as a short one."""
    table_rows = len(body["table"]["scales"]["data"]) // 4
    _take_rows(body["table"].values(), np.insert(np.arange(table_rows), 27, [-1] * 80))
    clause, sentence, comma, question, *silent = np.arange(48).reshape(8, 6)
    none = np.full(6, -1)
    units = [*silent[:2], none]
    rows = np.concatenate([clause, sentence, none, comma, question, none, none, *units, *silent[2:], *units])
    _take_rows([*body["output"]["matrix"].values(), body["output"]["biases"]], rows)


def _take_rows(arrays: Any, rows: Any) -> None:
    """Row -1 is zeros."""
    for array in arrays:
        values = np.frombuffer(array["data"], np.uint8).reshape(array["shape"][0], -1)
        array["data"] = np.vstack([values, np.zeros_like(values[0])])[rows].tobytes()
        array["shape"][0] = len(rows)
