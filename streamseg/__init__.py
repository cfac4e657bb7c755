"""Cuts a live stream of recognised words into clauses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamseg.errors import InputError, ModelError, OptionError, StreamsegError
    from streamseg.events import Correction, Decision, OpenWords, Segment, TurnEnd
    from streamseg.live.iterate import segment_stream
    from streamseg.models import load_model
    from streamseg.segmenter import Segmenter, spans, split

__all__ = [
    "Correction",
    "Decision",
    "InputError",
    "ModelError",
    "OpenWords",
    "OptionError",
    "Segment",
    "Segmenter",
    "StreamsegError",
    "TurnEnd",
    "load_model",
    "segment_stream",
    "spans",
    "split",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `streamseg --help` does not wait for NumPy."""
    if name in __all__:
        for module in ("errors", "events", "models", "segmenter", "live.iterate"):
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                globals()[name] = value
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
