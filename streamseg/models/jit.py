"""Compiles kernels at import, so that nothing compiles in mid-stream."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite.binding import get_host_cpu_features
from numba.extending import intrinsic

CPU_FEATURES = get_host_cpu_features().flatten() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
LANES = 16 if "+avx512bw" in CPU_FEATURES else 8  # int32s in a vector

# No fastmath: every interface and every CPU must give the same scores.
_FLAGS = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
_SHARED_SOURCES = [
    Path(__file__).with_name(f"{name}.py") for name in ("activations", "arithmetic", "jit", "matrices", "paper_kernel")
]


def kernel[F: Callable[..., Any]](signature: str, allocates: bool = True) -> Callable[[F], F]:
    """A function that Python calls. It compiles now, for this signature alone, and is cached where possible.

    One that makes no arrays needs no reference counts, and is quicker to call and to compile.
    """
    jit = partial(numba.njit, _nrt=allocates, **_FLAGS)

    def compile_(function: F) -> F:
        try:
            return cast(F, _cached(jit(cache=True)(function), signature))
        except RuntimeError, OSError:  # no cache folder can be written to
            _announce_compiling()
            return cast(F, jit(signature)(function))

    return compile_


def _cached(compiled: Any, signature: str) -> Any:
    """Numba runs whatever its cache files hold, and watches only the kernel's own source. So a checksum of the files
    and of the sources lies beside them, and they are made again if it does not match."""
    function = compiled.py_func
    source, folder = Path(function.__code__.co_filename), Path(compiled.stats.cache_path)
    name = f"{source.stem}.{function.__name__}"
    stamp = folder / f"{name}.checksum"

    def cache_files() -> list[Path]:
        return sorted(folder.glob(f"{name}-*.nb[ic]"))

    def checksum() -> bytes:
        contents = b"".join(path.read_bytes() for path in (source, *_SHARED_SOURCES, *cache_files()))
        return zlib.crc32(contents, LANES).to_bytes(4)

    if not stamp.exists() or stamp.read_bytes() != checksum():
        _announce_compiling()
        for path in cache_files():
            path.unlink(missing_ok=True)
    compiled.compile(signature)
    compiled.disable_compile()
    if compiled.stats.cache_misses:
        with suppress(OSError):  # the next start compiles again
            stamp.write_bytes(checksum())
    return compiled


@cache
def _announce_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("streamseg: compiling for this machine, which takes a few seconds", file=sys.stderr, flush=True)


def bound(compiled: Any, *weights: Any) -> Callable[..., None]:
    """A kernel with its first arguments filled in. It skips numba's type checks, which take 0.15 µs."""
    return partial(compiled.get_overload(compiled.signatures[0]), *weights)


def helper[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call. Keep it in their file, or in one of the shared sources."""
    return cast(F, numba.njit(_nrt=False, no_cpython_wrapper=True, **_FLAGS)(function))


# Python's own functions. Numba's `nogil` would hold for every call, and beside a busy thread a short one would then
# wait far longer for the GIL than it had worked.
free_gil: Any = numba.types.ExternalFunction("PyEval_SaveThread", numba.types.intp())
take_gil: Any = numba.types.ExternalFunction("PyEval_RestoreThread", numba.types.void(numba.types.intp))


def _on_stack(typing: Any, rows: Any, columns: Any, kind: Any) -> Any:
    result = numba.types.Array(kind.dtype, 2, "C")

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        array, element, shape = (
            context.make_array(result)(context, build),
            context.get_data_type(kind.dtype),
            arguments[:2],
        )
        memory, size = build.alloca(element, build.mul(*shape)), shape[0].type(context.get_abi_sizeof(element))
        memory.align = 64
        strides = [build.mul(shape[1], size), size]
        context.populate_array(array, data=memory, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()  # public despite its name: numba's extension guide uses it

    return result(numba.types.int64, numba.types.int64, kind), generate


on_stack: Any = intrinsic(_on_stack)  # on_stack(rows, columns, kind) is an array that lasts until the kernel returns
