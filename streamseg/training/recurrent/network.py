"""The recurrent model in torch, and its conversion to and from the quantised file."""

from functools import partial
from itertools import pairwise
from typing import cast, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamseg.events import Unit
from streamseg.models import features
from streamseg.models.base import Thresholds
from streamseg.models.file import Array
from streamseg.models.lexicon import Lexicon
from streamseg.models.recurrent import Dense, Layer, Matrix, RecurrentWeights
from streamseg.models.recurrent_kernel import WIDE_RANGE
from streamseg.models.row import AFTER_LONG, AFTER_SHORT, LOOKAHEADS, OUTPUTS, ROW_SIZE
from streamseg.training.recurrent.gru import run_in_bfloat16
from streamseg.training.recurrent.text import ENDING, INPUTS, SUFFIX, WORD

# A turn starts from a clean state. cuDNN cannot reset in mid-sequence, so START raises extra inputs
# whose fixed weights shut the reset and update gates. Eight of them keep the sizes aligned.
_RESET_INPUTS = 8
_RESET_WEIGHT = -10.0
_MOST_DENSE_ROWS = 70_000  # in a larger table, a training step touches only the rows that it has read


class Network(nn.Module):
    def __init__(self, lexicon: Lexicon, width: int, layers: tuple[int, ...], head: int) -> None:
        super().__init__()
        self.lexicon = lexicon
        self.sparse = lexicon.rows > _MOST_DENSE_ROWS
        self.dropout = 0.0
        self.spellings: list[str] = []
        # The few rows that every word uses stand apart: they learn faster, and by a product rather than a look-up.
        self.features = nn.Parameter(0.1 * torch.randn(features.FIRST_SUFFIX, width))
        self.features.data[features.FIRST_WRITING :] = 0
        self.table = nn.Parameter(0.1 * torch.randn(lexicon.rows, width))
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

    def look_up(self, rows: Tensor) -> Tensor:
        return functional.embedding(rows, self.table, sparse=self.sparse)

    def forward(self, inputs: Tensor, states: list[Tensor] | None = None) -> tuple[Tensor, Tensor, list[Tensor]]:
        """inputs[time, batch, INPUTS] -> logits, activations, last states."""
        chosen = torch.zeros((*inputs.shape[:2], len(self.features)), device=inputs.device)
        for column, offset in enumerate((0, features.FIRST_DURATION, features.FIRST_REPEAT)):
            chosen.scatter_(2, inputs[..., column : column + 1] + offset, 1.0)
        writing = inputs[..., ENDING:]
        offsets = torch.arange(
            features.FIRST_WRITING, features.FIRST_SUFFIX, features.WRITING_ROWS, device=inputs.device
        )
        chosen.scatter_(2, writing + offsets, (writing > 0).float())
        rows = torch.stack([inputs[..., SUFFIX], inputs[..., WORD] + self.lexicon.suffix_rows])
        below = (chosen @ self.features + self.look_up(rows).sum(0)).clamp(-WIDE_RANGE, WIDE_RANGE)
        below = functional.dropout(below, self.dropout, self.training)
        reset = (inputs[..., WORD, None] == features.START_ID).expand(-1, -1, _RESET_INPUTS)
        in_bfloat16, outputs, last_states = torch.is_autocast_enabled("cpu"), [], []
        for number, layer in enumerate(self.layers):
            run = partial(run_in_bfloat16, cast(nn.GRU, layer)) if in_bfloat16 else layer
            below, last = run(torch.cat([below, reset.to(below.dtype)], -1), states[number] if states else None)
            below = functional.dropout(below, self.dropout / 2, self.training)
            outputs.append(below)
            last_states.append(last.detach())
        activations = torch.cat(outputs, -1)
        return self.output(self.head(activations).clamp(0, WIDE_RANGE)), activations, last_states

    @torch.no_grad()
    def export(self, outputs: list[str], reads_marks: bool) -> RecurrentWeights:
        """The quantised weights, with thresholds still to be chosen."""

        def dense(weight: Tensor, bias: Tensor) -> Dense:
            return Dense(Matrix.quantise(weight.cpu().numpy()), Array.of(bias.cpu().numpy(), "f4"))

        self.eval()
        opening = torch.zeros((1, 1, INPUTS), dtype=torch.int64, device=self.table.device)
        opening[..., WORD] = features.START_ID
        _, _, initial = self(opening)
        layers = []
        for layer, state in zip(self.layers, initial, strict=True):
            inputs, hidden, input_bias, hidden_bias = layer.parameters()
            start = Array.of(state.flatten().cpu().numpy(), "f4")
            layers.append(Layer(dense(inputs[:, :-_RESET_INPUTS], input_bias), dense(hidden, hidden_bias), start))
        head, output = dense(self.head.weight, self.head.bias), dense(self.output.weight, self.output.bias)
        words = self.look_up(torch.arange(len(self.table), device=self.table.device))
        table = Matrix.quantise(torch.cat([self.features, words]).cpu().numpy())
        return RecurrentWeights(
            self.lexicon.vocabulary,
            table,
            layers,
            head,
            output,
            {unit: Thresholds(0.5) for unit in get_args(Unit) if unit in outputs},
            outputs,
            reads_marks,
            self.spellings,
            self.lexicon.suffixes,
        )

    @classmethod
    def restore(cls, weights: RecurrentWeights, new_words: list[str] | None = None, head: int = 0) -> Network:
        """The network in a model file, with a head at least so wide. It gives the same scores: new words start out
        as what they were read as, and no output listens to the new part of the head."""
        sizes = tuple(layer.initial.shape[0] for layer in weights.layers)
        small, table = torch.from_numpy(weights.table.restore()).tensor_split([features.FIRST_SUFFIX])
        head = max(head, weights.head.biases.shape[0])
        old, new_words = Lexicon(weights.vocabulary, weights.suffixes), new_words or []
        network = cls(Lexicon(old.vocabulary + new_words, old.suffixes), table.shape[1], sizes, head)
        network.spellings = weights.spellings

        def load(dense: Dense, weight: Tensor, bias: Tensor) -> None:
            values = torch.from_numpy(dense.matrix.restore())
            weight.data[: len(values), : values.shape[1]] = values
            bias.data[: len(values)] = torch.from_numpy(dense.biases.read("f4", len(values)))

        network.features.data[:] = small
        network.table.data[: len(table)] = table
        network.table.data[len(table) :] = table[[old.suffix_rows + old.word_id(key) for key in new_words]]
        for layer, saved in zip(network.layers, weights.layers, strict=True):
            inputs, hidden, input_bias, hidden_bias = layer.parameters()
            load(saved.inputs, inputs, input_bias)
            load(saved.hidden, hidden, hidden_bias)
        network.head.weight.data[weights.head.biases.shape[0] :] *= 3  # as lively as the trained units
        network.output.weight.data.zero_()
        load(weights.head, network.head.weight, network.head.bias)
        load(weights.output, network.output.weight, network.output.bias)
        return network

    @torch.no_grad()
    def start_output(self, name: str, like: str | None) -> None:
        """Starts an output that has learnt nothing as a copy of one that has, or else as "seldom"."""
        for block, stop in pairwise((0, AFTER_SHORT, AFTER_LONG, ROW_SIZE)):
            first, source = (block + OUTPUTS.index(output) * LOOKAHEADS for output in (name, like or name))
            if first < stop:
                for values, seldom in ((self.output.weight, 0), (self.output.bias, -3)):
                    values[first : first + LOOKAHEADS] = values[source : source + LOOKAHEADS] if like else seldom
