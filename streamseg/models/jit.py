"""Compiles kernels at import, so that nothing compiles in mid-stream."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: every interface and every CPU must give the same scores.
_FLAGS = {"error_model": "numpy", "fastmath": False}
_SHARED_SOURCES = [Path(__file__).with_name(name) for name in ("jit.py", "matrices.py", "paper_kernel.py")]


def kernel(signature: str) -> Callable[[F], F]:
    """A function that Python calls. It compiles now, for this signature alone, and is cached where possible."""

    def compile_(function: F) -> F:
        try:
            return _cached(function, signature)
        except (RuntimeError, OSError):  # no cache folder can be written to
            _announce_compiling()
            return cast(F, numba.njit(signature, **_FLAGS)(function))

    return compile_


def _cached(function: F, signature: str) -> F:
    """Numba runs whatever its cache files hold, and watches only the kernel's own source. So a checksum of the files
    and of the sources lies beside them, and they are made again if it does not match."""
    compiled = numba.njit(cache=True, **_FLAGS)(function)
    source, folder = Path(function.__code__.co_filename), Path(compiled.stats.cache_path)
    name = f"{source.stem}.{function.__name__}"
    stamp = folder / f"{name}.checksum"

    def cache_files() -> list[Path]:
        return sorted(folder.glob(f"{name}-*.nb[ic]"))

    def checksum() -> bytes:
        return zlib.crc32(b"".join(path.read_bytes() for path in (source, *_SHARED_SOURCES, *cache_files()))).to_bytes(
            4
        )

    if not stamp.exists() or stamp.read_bytes() != checksum():
        _announce_compiling()
        for path in cache_files():
            path.unlink(missing_ok=True)
    compiled.compile(signature)
    compiled.disable_compile()
    if compiled.stats.cache_misses:
        with suppress(OSError):  # the next start compiles again
            stamp.write_bytes(checksum())
    return cast(F, compiled)


@cache
def _announce_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("streamseg: compiling for this machine, which takes a few seconds", file=sys.stderr, flush=True)


def bound(compiled: Any, *weights: Any) -> Callable[..., None]:
    """A kernel with its first arguments filled in. It skips numba's type checks, which take 0.15 µs."""
    return partial(compiled.get_overload(compiled.signatures[0]), *weights)


def helper(function: F) -> F:
    """A function that only kernels call. Keep it in their file, or in one of the shared sources."""
    return cast(F, numba.njit(forceinline=True, _nrt=False, **_FLAGS)(function))
