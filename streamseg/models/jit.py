"""Compiles kernels at import, so that nothing compiles in mid-stream."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: every interface and every CPU must give the same scores.
_FLAGS = {"error_model": "numpy", "fastmath": False}


def kernel(signature: str | None) -> Callable[[F], F]:
    """A function that Python calls, cached where possible. With a signature it compiles now, and for that alone."""

    def compile_(function: F) -> F:
        try:
            return cast(F, numba.njit(signature, cache=True, **_FLAGS)(function))
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            # No writable cache folder, or a torn cache file.
            return cast(F, numba.njit(signature, **_FLAGS)(function))

    return compile_


def bound(compiled: Any, *weights: Any) -> Callable[..., None]:
    """A kernel with its first arguments filled in. It skips numba's type checks, which take 0.15 µs."""
    return partial(compiled.get_overload(compiled.signatures[0]), *weights)


def helper(function: F) -> F:
    """A function that only kernels call. Keep it in their file: numba's cache watches no other."""
    return cast(F, numba.njit(forceinline=True, _nrt=False, **_FLAGS)(function))
