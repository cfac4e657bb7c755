"""A GRU layer for training in bfloat16 on a CPU. Torch's own spends most of its time between the products.

Numba has no bfloat16, so the kernels see those tensors as int16: the upper half of a float32's bits.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from streamseg.models.activations import sigmoid, tanh
from streamseg.models.jit import helper, kernel

Array = NDArray[Any]


@helper
def _widened(bits: Any) -> Any:
    return np.int32(np.int32(bits) << 16).view(np.float32)


@helper
def _rounded(value: Any) -> Any:
    return np.int16((np.float32(value).view(np.int32) + 0x8000) >> 16)


@kernel("void(int16[:, :, ::1], int16[:, :, ::1], float32[:, ::1], float32[:, ::1], int16[:, ::1])", allocates=False)
def _step(fresh: Array, kept: Array, biases: Array, state: Array, out: Array) -> None:
    """Takes [stream, gate, unit] from the input's and the state's matrices, and leaves in them what the way back needs:
    the three gates in `fresh`, and the state's share of the candidate in `kept`."""
    for stream in range(len(state)):
        new, old, hidden = fresh[stream], kept[stream], state[stream]
        for i in range(len(hidden)):
            reset = sigmoid(_widened(new[0, i]) + _widened(old[0, i]) + biases[0, i] + biases[3, i])
            new[0, i] = _rounded(reset)
        for i in range(len(hidden)):
            keep = sigmoid(_widened(new[1, i]) + _widened(old[1, i]) + biases[1, i] + biases[4, i])
            # Stored as the share that is replaced, since bfloat16 is coarse near 1, where a long memory lies.
            new[1, i] = _rounded(np.float32(1) - keep)
        for i in range(len(hidden)):
            old[2, i] = _rounded(_widened(old[2, i]) + biases[5, i])
        for i in range(len(hidden)):
            new[2, i] = _rounded(tanh(_widened(new[2, i]) + biases[2, i] + _widened(new[0, i]) * _widened(old[2, i])))
        for i in range(len(hidden)):
            hidden[i] += _widened(new[1, i]) * (_widened(new[2, i]) - hidden[i])
        for i in range(len(hidden)):
            out[stream, i] = _rounded(hidden[i])


@kernel("void(int16[:, :, ::1], int16[:, :, ::1], int16[:, ::1], int16[:, ::1], float32[:, ::1])", allocates=False)
def _step_back(fresh: Array, kept: Array, before: Array, arriving: Array, carried: Array) -> None:
    """Replaces what `_step` left by the gradients of the two products. The state's gradient is the sum of `arriving`
    and `carried`, and the share that goes straight on to the state `before` is left in `carried`."""
    one = np.float32(1)
    for stream in range(len(carried)):
        new, old, gradient = fresh[stream], kept[stream], carried[stream]
        for i in range(len(gradient)):
            gradient[i] += _widened(arriving[stream, i])
        for i in range(len(gradient)):
            replaced, candidate = _widened(new[1, i]), _widened(new[2, i])
            through = gradient[i] * replaced
            new[1, i] = _rounded(through * (one - replaced) * (_widened(before[stream, i]) - candidate))
            new[2, i] = _rounded(through * (one - candidate * candidate))
            gradient[i] -= through
        for i in range(len(gradient)):
            reset = _widened(new[0, i])
            through = _widened(new[2, i]) * reset
            new[0, i] = _rounded(through * (one - reset) * _widened(old[2, i]))
            old[2, i] = _rounded(through)
        for gate in range(2):
            for i in range(len(gradient)):
                old[gate, i] = new[gate, i]


def _bits(values: Tensor) -> Array:
    return values.view(torch.int16).numpy()


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, state: Tensor, *weights: Tensor) -> Tensor:
        """Moves `state` on to the last step's."""
        to_fresh, to_kept = (matrix.bfloat16() for matrix in weights[:2])
        biases = torch.cat(weights[2:]).view(6, -1).numpy()
        fresh = inputs @ to_fresh.T
        kept, states = torch.empty_like(fresh), fresh.new_empty(len(inputs) + 1, *state.shape)
        states[0], by_column = state, to_kept.T.contiguous()
        gates = [_bits(values.unflatten(2, (3, -1))) for values in (fresh, kept)]
        for time, out in enumerate(_bits(states[1:])):
            torch.mm(states[time], by_column, out=kept[time])
            _step(gates[0][time], gates[1][time], biases, state.numpy(), out)
        context.save_for_backward(inputs, to_fresh, to_kept, fresh, kept, states)
        return states[1:]

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, to_fresh, to_kept, fresh, kept, states = context.saved_tensors
        gates = [_bits(values.unflatten(2, (3, -1))) for values in (fresh, kept)]
        arriving, carried = gradients.clone(memory_format=torch.contiguous_format), torch.zeros(states.shape[1:])
        for time in reversed(range(len(inputs))):
            _step_back(gates[0][time], gates[1][time], _bits(states[time]), _bits(arriving[time]), carried.numpy())
            if time:
                arriving[time - 1].addmm_(kept[time], to_kept)
        sides = [(fresh.flatten(0, 1), inputs.flatten(0, 1)), (kept.flatten(0, 1), states[:-1].flatten(0, 1))]
        matrices = [(gradient.T @ read).float() for gradient, read in sides]
        biases = [(gradient.new_ones(1, len(gradient)) @ gradient)[0].float() for gradient, _ in sides]
        return fresh @ to_fresh, None, *matrices, *biases


def run_in_bfloat16(layer: nn.GRU, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
    """As calling the layer, but no gradient reaches the first state, or comes from the last."""
    state = torch.zeros(1, inputs.shape[1], layer.hidden_size) if state is None else state.detach().float().clone()
    return _Layer.apply(inputs.bfloat16(), state[0], *layer.parameters()), state
