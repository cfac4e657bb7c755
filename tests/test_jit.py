"""A damaged kernel cache is made again, once."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from streamseg.models.jit import kernel

@kernel("int64(int64)")
def doubled(number):
    return 2 * number

print(doubled(21), "compiled" if doubled.stats.cache_misses else "cached")
"""
DAMAGE = {
    "nbi": lambda data: data[: len(data) // 2],
    "nbc": lambda data: data[:200] + bytes(400) + data[600:],  # within the machine code, where numba checks nothing
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_cache_file_is_repaired(kind, tmp_path):
    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, tmp_path / "toy.py"], env=environment, text=True).strip()

    (tmp_path / "toy.py").write_text(PROGRAM)
    assert start() == "42 compiled"
    [cached] = tmp_path.rglob(f"*.{kind}")
    cached.write_bytes(DAMAGE[kind](cached.read_bytes()))
    assert [start(), start()] == ["42 compiled", "42 cached"]
