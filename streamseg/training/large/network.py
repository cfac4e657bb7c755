"""The large model in torch, and its conversion to and from the file."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from streamseg.events import Unit
from streamseg.models.arithmetic import Int16s
from streamseg.models.base import Thresholds
from streamseg.models.file import Array
from streamseg.models.large.head import GAP_SCORES
from streamseg.models.large.pretrained import Pretrained, Shape
from streamseg.models.large.product import PANEL, Packed
from streamseg.models.large.reading import FEATURE_ROWS
from streamseg.models.large.weights import MATRICES, Adapter, Head, LargeWeights, restored
from streamseg.models.matrices import pack
from streamseg.models.recurrent import Dense, Matrix
from streamseg.models.row import LOOKAHEADS
from streamseg.training.precision import in_bfloat16

HEAD_WIDTHS = 192, 256, 128  # of a word's state, of the words gathered around a gap, and of the hidden layer
ADAPTER_GAIN = 2.0
# The guide has seen the training text, and is better there than anywhere else. So its weight is fixed, not learnt.
TRUST = 0.5


class _FrozenProduct(torch.autograd.Function):
    """Adds a frozen matrix's product to `out`. In integers, both ways, it takes half the time."""

    @staticmethod
    def forward(context: Any, out: Tensor, inputs: Tensor, matrix: Projection) -> Tensor:
        context.matrix = matrix
        context.mark_dirty(out)
        matrix.packed.add_to(out.detach().numpy(), inputs.detach().numpy())
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        if not context.needs_input_grad[1]:
            return gradient, None, None
        return gradient, torch.from_numpy(context.matrix.transposed.times(gradient.contiguous().numpy())), None


class Projection(nn.Module):
    """A frozen matrix, with an adapter unless the rank is 0."""

    floats: Tensor | None
    gains: Tensor

    def __init__(self, matrix: NDArray[Any], gains: NDArray[Any], rank: int, integers: bool) -> None:
        super().__init__()
        self.rank, (self.outputs, inputs) = rank, matrix.shape
        self.register_buffer("gains", torch.from_numpy(gains), persistent=False)
        self.register_buffer("floats", None if integers else torch.from_numpy(matrix * gains), persistent=False)
        if integers:
            rounded = Matrix.quantise(matrix)
            self.packed = Packed.of(rounded, self.outputs, inputs, gains)
            transposed = pack(rounded.values.read("i1", None, None).T, PANEL, Int16s)
            self.transposed = Packed(transposed, self.packed.scales, gains)
        if rank:
            self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
            self.up = nn.Parameter(torch.zeros(self.outputs, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.rank:
            out = inputs @ (self.down * (ADAPTER_GAIN * self.gains)).T @ self.up.T
        else:
            out = inputs.new_zeros(len(inputs), self.outputs)
        if self.floats is not None:
            return out.addmm(inputs, self.floats.T)
        return cast(Tensor, _FrozenProduct.apply(out, inputs, self))


class Layer(nn.Module):
    def __init__(self, base: Pretrained, number: int, rank: int, integers: bool) -> None:
        super().__init__()
        self.shape: Shape = base.shape
        self.matrices = nn.ModuleList(
            Projection(*base.matrix(number, which), rank, integers) for which in range(len(MATRICES))
        )

    def forward(self, stream: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        shape, (attend, merge, expand, contract) = self.shape, self.matrices
        heads = attend(normalised(stream, shape)).view(
            -1, len(cosines), shape.heads + 2 * shape.key_heads, shape.head_size
        )
        turning, values = heads.split([shape.heads + shape.key_heads, shape.key_heads], 2)
        turned = torch.addcmul(turning * cosines, turning.roll(shape.head_size // 2, -1), sines)
        queries, keys = turned.transpose(1, 2).split([shape.heads, shape.key_heads], 1)
        stream = stream + merge(_attend(queries, keys, values.transpose(1, 2)).transpose(1, 2).reshape(stream.shape))
        gate, up = expand(normalised(stream, shape)).chunk(2, -1)
        return cast(Tensor, stream + contract(functional.silu(gate) * up))


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each is [passages, heads, length, size]. On a CPU in bfloat16, torch's fused attention is much slower."""
    length, size = queries.shape[2:]
    future = torch.full((length, length), -torch.inf, device=queries.device).triu(1)
    products = (queries / size**0.5).reshape(*keys.shape[:2], -1, size) @ keys.mT
    shares = (products.unflatten(2, (-1, length)) + future).softmax(-1)
    seen: Tensor = shares.flatten(2, 3) @ values
    return seen.view(queries.shape)


def normalised(stream: Tensor, shape: Shape) -> Tensor:
    squares: Tensor = torch.linalg.vector_norm(stream, dim=-1, keepdim=True).square()
    return stream * (squares / shape.width + shape.epsilon).rsqrt()


class Network(nn.Module):
    embeddings: Tensor
    centre: Tensor
    spread: Tensor
    trust: Tensor

    def __init__(
        self, base: Pretrained, depth: int, adapted: int, rank: int, integers: bool, widths: Sequence[int] = HEAD_WIDTHS
    ) -> None:
        """The last `adapted` of the first `depth` layers have adapters, and no gradient flows through the others.
        The frozen matrices run in `integers` only on a CPU."""
        super().__init__()
        self.source, self.shape, self.adapted = base.source, base.shape, adapted
        self._in_bfloat16 = False
        self.register_buffer("embeddings", torch.from_numpy(base.embeddings().astype(np.float32)), persistent=False)
        self.layers = nn.ModuleList(Layer(base, n, rank * (n >= depth - adapted), integers) for n in range(depth))
        self.register_buffer("centre", torch.zeros(base.shape.width))
        self.register_buffer("spread", torch.ones(base.shape.width))
        self.register_buffer("trust", torch.full((GAP_SCORES,), TRUST))
        state, gathered, hidden = widths
        self.narrow = nn.Linear(base.shape.width, state)
        self.features = nn.Parameter(0.1 * torch.randn(FEATURE_ROWS, state))
        self.gather = nn.Parameter(torch.randn(gathered, LOOKAHEADS * state) / (LOOKAHEADS * state) ** 0.5)
        self.lookaheads = nn.Parameter(0.1 * torch.randn(LOOKAHEADS, gathered))
        self.hidden = nn.Linear(gathered, hidden)
        self.output = nn.Linear(hidden, len(self.trust))
        self.output.weight.data.zero_()

    def read(self, tokens: Tensor) -> Tensor:
        """tokens[passages, length] -> the last layer's normalised output for each."""
        cosines, sines = torch.from_numpy(self.shape.rotations(tokens.shape[1]))[:, :, None].to(tokens.device)
        rotations = torch.cat([cosines, cosines], -1), torch.cat([-sines, sines], -1)
        stream = self.embeddings[tokens.flatten()]
        with in_bfloat16(self._in_bfloat16):
            for layer in self.layers:
                stream = layer(stream, *rotations)
        return normalised(stream, self.shape)

    @torch.no_grad()
    def standardise(self, tokens: Tensor, lasts: Tensor) -> None:
        """A few of a language model's channels dwarf the rest, which would slow the head's learning."""
        states = self.read(tokens)[lasts]
        self.centre, self.spread = states.mean(0), states.std(0) + 1e-3

    def forward(self, tokens: Tensor, lasts: Tensor, features: Tensor, advice: Tensor) -> Tensor:
        """A row of logits for each word, from the place of its last token, its feature rows and the guide's logits.
        Gaps from before the word's passage get scores that mean nothing."""
        states = self.narrow((self.read(tokens)[lasts] - self.centre) / self.spread)
        states = states + functional.embedding(features, self.features).sum(1)
        gathered, by_lookahead = states.new_zeros(len(states), len(self.gather)), []
        for matrix, bias in zip(self.gather.chunk(LOOKAHEADS, 1), self.lookaheads, strict=True):
            gathered = gathered.roll(1, 0) + states @ matrix.T
            by_lookahead.append(gathered + bias)
        logits: Tensor = self.output(self.hidden(torch.stack(by_lookahead, 1).relu()).relu())
        return logits.transpose(1, 2).flatten(1) + advice * self.trust.repeat_interleave(LOOKAHEADS)

    def use_bfloat16(self) -> None:
        """For a CPU. The frozen matrices are converted once, which autocast would do at every step."""
        for matrix in self.modules():
            if isinstance(matrix, Projection) and matrix.floats is not None:
                matrix.floats, self._in_bfloat16 = matrix.floats.bfloat16(), True

    def _adapted(self) -> list[list[Projection]]:
        layers: Any = self.layers
        return [list(layer.matrices) for layer in layers[len(layers) - self.adapted :]]

    def export(self, thresholds: dict[Unit, Thresholds]) -> LargeWeights:
        def matrix(values: Tensor) -> Matrix:
            return Matrix.quantise(values.numpy(force=True))

        def floats(values: Tensor) -> Array:
            return Array.of(values.numpy(force=True), "f4")

        head = Head(
            centre=floats(self.centre),
            gains=floats(1 / self.spread),
            narrow=Dense(matrix(self.narrow.weight), floats(self.narrow.bias)),
            features=floats(self.features),
            gather=matrix(self.gather),
            lookaheads=floats(self.lookaheads),
            hidden=Dense(matrix(self.hidden.weight), floats(self.hidden.bias)),
            output=Dense(matrix(self.output.weight), floats(self.output.bias)),
            trust=floats(self.trust),
        )
        adapters = [[Adapter(matrix(ADAPTER_GAIN * p.down), matrix(p.up)) for p in layer] for layer in self._adapted()]
        return LargeWeights(self.source, len(self.layers), adapters, head, thresholds)

    @classmethod
    def restore(cls, weights: LargeWeights, base: Pretrained, integers: bool) -> Network:
        """The network in a model file, ready to train on."""

        def load(parameter: Tensor, saved: Matrix | Array) -> Tensor:
            shape = parameter.shape
            values = restored(saved, shape[0], shape[1]) if isinstance(saved, Matrix) else saved.read("f4", *shape)
            return parameter.data.copy_(torch.from_numpy(values))

        rank, head = weights.adapters[0][0].down.values.shape[0] if weights.adapters else 0, weights.head
        widths = head.features.shape[1], head.lookaheads.shape[1], head.hidden.biases.shape[0]
        network = cls(base, weights.depth, len(weights.adapters), rank, integers, widths)
        for projections, adapters in zip(network._adapted(), weights.adapters, strict=True):
            for projection, adapter in zip(projections, adapters, strict=True):
                load(projection.down, adapter.down).div_(ADAPTER_GAIN)
                load(projection.up, adapter.up)
        load(network.spread, head.gains).reciprocal_()
        for name in ("centre", "features", "gather", "lookaheads", "trust"):
            load(getattr(network, name), getattr(head, name))
        for name in ("narrow", "hidden", "output"):
            load(getattr(network, name).weight, getattr(head, name).matrix)
            load(getattr(network, name).bias, getattr(head, name).biases)
        return network
