"""Checks an adapter's options when it is made, rather than in mid-call."""

from typing import Any

from streamseg.errors import OptionError
from streamseg.options import Options


def check_options(options: dict[str, Any], adapter: str, *ignored: str) -> None:
    """Raises for an unknown option, or one that the adapter would ignore."""
    Options(**options)
    for name in ignored:
        if options.get(name):
            raise OptionError(f"{name} has no effect in {adapter}")


def check_probability(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise OptionError(f"threshold must be from 0 to 1, not {threshold}")
    return threshold
