"""Brings the body of an older model file up to the present version."""

from typing import Any


def upgrade(kind: str, version: int, body: Any) -> Any:
    """The body is not checked yet, so a damaged one may raise LookupError, TypeError or AttributeError."""
    if kind == "recurrent" and version == 1:
        _declare_outputs(body)
    return body


def _declare_outputs(body: Any) -> None:
    """Version 1 always had the same four outputs, and its other fields told which of them were learnt."""
    learnt = {*body["thresholds"], *(("sentence", "comma", "question") if body.pop("punctuates") else ())}
    body["outputs"] = [name if name in learnt else "" for name in ("clause", "sentence", "comma", "question")]
    for levels in body["thresholds"].values():
        levels["usual"] = levels.pop("due")
