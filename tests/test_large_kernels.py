"""The large model's kernels against plain NumPy."""

import numpy as np
import pytest

from streamseg.models.large import layer_kernel
from streamseg.models.large.product import Packed
from streamseg.models.recurrent import Matrix

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("rows", [*range(1, 8), 125])
@pytest.mark.parametrize(("outputs", "inputs"), [(15, 2), (50, 70)])
def test_the_product_is_right_and_no_row_depends_on_another(rows, outputs, inputs):
    matrix, gains, values = Matrix.quantise(floats(outputs, inputs)), floats(inputs), floats(rows, inputs)
    packed = Packed.of(matrix, outputs, inputs, gains)
    assert packed.times(values) == pytest.approx(values * gains @ matrix.restore().T, abs=0.01)
    assert (packed.times(values) == [packed.times(row[None])[0] for row in values]).all()


@pytest.mark.parametrize("inputs", [512, 1024, 1536])
@pytest.mark.parametrize("value", [0, 1e-20, -1e6])
def test_the_worst_sum_does_not_overflow(inputs, value):
    packed = Packed.of(Matrix.quantise(np.ones((1, inputs))), 1, inputs)
    assert packed.times(np.full((1, inputs), value, np.float32))[0, 0] == pytest.approx(inputs * value, 1e-5, 1e-30)


def test_the_gate_and_the_norm():
    values, out = 30 * floats(3, 200), np.empty((3, 100), np.float32)
    layer_kernel.gate(values, out)
    gates = values[:, :100].astype(float)
    assert out == pytest.approx(gates / (1 + np.exp(-gates)) * values[:, 100:], 1e-4, 1e-6)
    layer_kernel.normalise(out.copy(), 0.5, normal := np.empty_like(out))
    assert normal == pytest.approx(out / np.sqrt(np.square(out).mean(1, keepdims=True) + 0.5), 1e-4)


@pytest.mark.parametrize("split", [0, 1, 8])
def test_attention_over_a_cache(split):
    heads, angles = floats(9, 8, 6), floats(9, 3)  # four queries, two keys and two values
    turned = (heads[:, :6, :3] + 1j * heads[:, :6, 3:]) * np.exp(1j * angles)[:, None]
    products = np.einsum("qhi,khi->hqk", turned[:, :4], turned[:, 4:].repeat(2, 1).conj()).real
    shares = np.tril(np.exp(products / 6**0.5))
    wanted = np.einsum("hqk,khi->qhi", shares / shares.sum(2, keepdims=True), heads[:, 6:].repeat(2, 1))

    cache, steps, out = np.zeros((4, 9, 6), np.int16), np.zeros((4, 9), np.float32), np.zeros((9, 24), np.float32)
    rows, rotations = heads.reshape(9, -1), np.array([np.cos(angles), np.sin(angles)])
    layer_kernel.attend(rows[:split], 0, rotations, cache, steps, out[:split])
    layer_kernel.attend(rows[split:], split, rotations, cache, steps, out[split:])
    assert out == pytest.approx(wanted.reshape(9, -1), abs=1e-3)
