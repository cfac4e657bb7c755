"""The recurrent network's curves, for kernels. Unlike the library's, they run in vector registers."""

from typing import Any

import numpy as np

from streamseg.models.jit import helper


@helper
def tanh(x: Any) -> Any:
    """A Padé approximant, within 1e-4."""
    x = min(max(x, np.float32(-4.9)), np.float32(4.9))
    s = x * x
    above = x * (np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s)))
    return above / (np.float32(135135) + s * (np.float32(62370) + s * (np.float32(3150) + s * np.float32(28))))


@helper
def sigmoid(x: Any) -> Any:
    return np.float32(0.5) + np.float32(0.5) * tanh(np.float32(0.5) * x)
