"""The result objects of recognisers' SDKs, as the maps that they stand for. No SDK is imported."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Integral, Real
from typing import Any

import msgspec

from streamseg.errors import InputError
from streamseg.limits import MAX_NESTING


def plain(value: Any, depth: int = 0) -> Any:
    """The value in maps, lists, text and Python's own numbers. A key whose value is null is left out."""
    if value is None or type(value) in (str, float, int, bool, bytes):
        return value
    if depth > MAX_NESTING:
        raise InputError(f"nested deeper than the limit of {MAX_NESTING}")
    if isinstance(value, Mapping):
        return {key: plain(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple) and not hasattr(value, "_asdict"):
        return [plain(item, depth + 1) for item in value]
    opened = _opened(value)
    return value if opened is value else plain(opened, depth + 1)


def _opened(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Real):  # NumPy's, in Whisper's results
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Iterator):  # faster-whisper's segments
        return list(value)
    if hasattr(value, "model_dump"):  # pydantic: Deepgram, AssemblyAI, OpenAI
        return value.model_dump(by_alias=True, warnings=False)
    if hasattr(kind, "__fields__") and hasattr(value, "dict"):  # the same on pydantic 1
        return value.dict(by_alias=True)
    if hasattr(kind, "pb") and hasattr(kind, "to_dict"):  # Google
        return kind.to_dict(value)
    if hasattr(value, "json_response"):  # AssemblyAI's finished job
        return value.json_response
    if hasattr(value, "get_result"):  # Watson
        return value.get_result()
    if kind.__module__.startswith("azure.") and isinstance(text := getattr(value, "json", None), str):
        return msgspec.json.decode(text or "{}")
    if kind.__module__.startswith("azure.") and hasattr(value, "result"):  # an event, around its result
        return value.result
    if kind.__module__.startswith("wyoming.") and hasattr(value, "event"):
        return value.event()
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return value._asdict()
    if hasattr(value, "__dict__") and not callable(value):  # AWS
        return {key: item for key, item in vars(value).items() if not key.startswith("_")} or value
    return value
