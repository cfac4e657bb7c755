"""The shared product against NumPy, and the same scores whichever vectors the CPU has."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from streamseg.models.arithmetic import LARGEST_BYTE, Bytes, Int16s
from streamseg.models.matrices import multiplier, pack, padded

SCORES = """
import streamseg, sys
from streamseg.events import Word
model = streamseg.load_model("en")
words = [Word(text) for text in "so I called her, and she said she was out".split()]
sys.stdout.buffer.write(model.score([(model.open(), words)])[0][0].values)
"""


@pytest.mark.parametrize(("words", "panel"), [(1, 6), (4, 6), (3, 1)])
@pytest.mark.parametrize(
    ("arithmetic", "values"),
    [(Int16s, np.int16([-32767, -1, 0, 255, 32767])), (Bytes, np.uint8([0, 1, 64, 127, LARGEST_BYTE]))],
)
def test_the_product_is_exact_even_at_the_extremes(words, panel, arithmetic, values):
    multiply, rng = multiplier(words, panel, arithmetic), np.random.default_rng(0)
    product = numba.njit(lambda weights, inputs, sums: multiply(weights, inputs, sums, sums.shape[1]))
    for outputs, width in [(1, 2), (90, 34), (200, 512), (280, 6)]:
        matrix = rng.choice([-127, -126, -1, 0, 1, 64, 127], (outputs, width)).astype(np.int8)
        inputs = rng.choice(values, (words, width + 2))[:, :width]  # what follows a row must not count
        matrix[-1], matrix[0], inputs[0] = 127, -127, values[-1]
        sums = np.zeros((words, padded(outputs, panel)), np.float32)
        product(pack(matrix, panel, arithmetic), inputs, sums)
        assert (sums[:, :outputs] == (inputs.astype(np.int64) @ matrix.T).astype(np.float32)).all()


def test_a_cpu_with_no_wide_vectors_gives_the_same_scores(tmp_path):
    def scores(**settings):
        return subprocess.check_output([sys.executable, "-c", SCORES], env=os.environ | settings)

    assert scores() == scores(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)) != b""
