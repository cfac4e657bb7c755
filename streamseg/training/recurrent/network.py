"""The recurrent model in torch, and its conversion to and from the quantised file."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamseg.models import features
from streamseg.models.base import Thresholds
from streamseg.models.file import Array
from streamseg.models.recurrent import Dense, Layer, Matrix, RecurrentWeights
from streamseg.models.recurrent_kernel import WIDE_RANGE
from streamseg.models.stepping import ROW_SIZE

# A turn starts from a clean state. cuDNN cannot reset in mid-sequence, so START raises extra inputs
# whose fixed weights shut the reset and update gates. Eight of them keep the sizes aligned.
_RESET_INPUTS = 8
_RESET_WEIGHT = -10.0


class Network(nn.Module):
    def __init__(self, vocabulary: list[str], width: int, layers: tuple[int, ...], head: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.dropout = 0.0
        self.table = nn.Parameter(
            0.1 * torch.randn(features.FIRST_WORD + features.RESERVED_IDS + len(vocabulary), width)
        )
        self.layers = nn.ModuleList(
            nn.GRU(below + _RESET_INPUTS, size) for below, size in zip((width, *layers), layers, strict=False)
        )
        self.head = nn.Linear(sum(layers), head)
        self.output = nn.Linear(head, ROW_SIZE)
        self.pin_reset_weights()

    @torch.no_grad()
    def pin_reset_weights(self) -> None:
        for layer in self.layers:
            gates = layer.get_parameter("weight_ih_l0")[:, -_RESET_INPUTS:]
            gates.zero_()
            gates[: 2 * len(gates) // 3] = _RESET_WEIGHT

    def forward(self, inputs: Tensor, states: list[Tensor] | None = None) -> tuple[Tensor, Tensor, list[Tensor]]:
        """inputs[time, batch, (pause, duration, repeat, suffix, word)] -> logits, activations, last states."""
        small = self.table[: features.FIRST_SUFFIX]
        offsets = (0, features.FIRST_DURATION, features.FIRST_REPEAT)
        # A few rows that every word uses: a product is quicker to differentiate than a look-up.
        chosen = torch.zeros((*inputs.shape[:2], len(small)), device=inputs.device)
        for column, offset in enumerate(offsets):
            chosen.scatter_(2, inputs[..., column : column + 1] + offset, 1.0)
        below = (
            chosen @ small
            + functional.embedding(inputs[..., 3] + features.FIRST_SUFFIX, self.table)
            + functional.embedding(inputs[..., 4] + features.FIRST_WORD, self.table)
        ).clamp(-WIDE_RANGE, WIDE_RANGE)
        below = functional.dropout(below, self.dropout, self.training)
        reset = (inputs[..., 4:] == features.START_ID).expand(-1, -1, _RESET_INPUTS).float()
        outputs, last_states = [], []
        for number, layer in enumerate(self.layers):
            below, last = layer(torch.cat([below, reset], -1), states[number] if states else None)
            below = functional.dropout(below, self.dropout / 2, self.training)
            outputs.append(below)
            last_states.append(last.detach())
        activations = torch.cat(outputs, -1)
        return self.output(self.head(activations).clamp(0, WIDE_RANGE)), activations, last_states

    @torch.no_grad()
    def export(self, punctuates: bool) -> RecurrentWeights:
        """The quantised weights, with thresholds still to be chosen."""

        def dense(weight: Tensor, bias: Tensor) -> Dense:
            return Dense(Matrix.quantise(weight.cpu().numpy()), Array.of(bias.cpu().numpy(), "f4"))

        self.eval()
        _, _, initial = self(torch.tensor([[[0, 0, 0, 0, features.START_ID]]], device=self.table.device))
        layers = []
        for layer, state in zip(self.layers, initial, strict=True):
            inputs, hidden, input_bias, hidden_bias = layer.parameters()
            start = Array.of(state.flatten().cpu().numpy(), "f4")
            layers.append(Layer(dense(inputs[:, :-_RESET_INPUTS], input_bias), dense(hidden, hidden_bias), start))
        head, output = dense(self.head.weight, self.head.bias), dense(self.output.weight, self.output.bias)
        table = Matrix.quantise(self.table.cpu().numpy())
        outputs = ["clause", "sentence", *(("comma", "question") if punctuates else ())]
        return RecurrentWeights(self.vocabulary, table, layers, head, output, {"clause": Thresholds(0.5)}, outputs)

    @classmethod
    def restore(cls, weights: RecurrentWeights, new_words: list[str] | None = None) -> "Network":
        """The network in a model file. New words start out as the unknown word."""
        sizes = tuple(layer.initial.shape[0] for layer in weights.layers)
        table = torch.from_numpy(weights.table.restore())
        network = cls(weights.vocabulary + (new_words or []), table.shape[1], sizes, weights.head.biases.shape[0])

        def load(dense: Dense, weight: Tensor, bias: Tensor) -> None:
            values = torch.from_numpy(dense.matrix.restore())
            weight.data[:, : values.shape[1]] = values
            bias.data[:] = torch.from_numpy(dense.biases.read("f4", len(bias)))

        network.table.data[: len(table)] = table
        network.table.data[len(table) :] = table[features.FIRST_WORD + features.UNKNOWN_ID]
        for layer, saved in zip(network.layers, weights.layers, strict=True):
            inputs, hidden, input_bias, hidden_bias = layer.parameters()
            load(saved.inputs, inputs, input_bias)
            load(saved.hidden, hidden, hidden_bias)
        load(weights.head, network.head.weight, network.head.bias)
        load(weights.output, network.output.weight, network.output.bias)
        return network
