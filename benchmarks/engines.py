"""`en`'s network, and a bare GRU, in ONNX Runtime and PyTorch: one thread, a step or a batch of turns per call."""

import io
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from streamseg.models import BUNDLED, features, file, load_model
from streamseg.models.base import Model
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights
from streamseg.models.recurrent_kernel import WIDE_RANGE
from streamseg.models.stepping import END
from streamseg.training.recurrent.network import Network

Step = Callable[[Any, Any], Any]  # inputs, state -> [scores,] state

torch.set_num_threads(1)
WEIGHTS = file.read(BUNDLED["en"]).parse(RecurrentWeights)
NO_ROW = WEIGHTS.table.values.shape[0]  # a row of zeros, for the features that add nothing


class OneStep(nn.Module):
    """The inference graph alone, with none of the training network's extras."""

    def __init__(self) -> None:
        super().__init__()
        self.network = network = Network.restore(WEIGHTS)
        self.table = torch.from_numpy(np.pad(WEIGHTS.table.restore(), ((0, 1), (0, 0))))
        self.layers = nn.ModuleList()
        for saved, trained in zip(WEIGHTS.layers, network.layers, strict=True):
            gru = nn.GRU(saved.inputs.matrix.values.shape[1], saved.initial.shape[0])
            for target, source in zip(gru.parameters(), trained.parameters(), strict=True):
                target.data = source.data[..., : target.shape[-1]].contiguous()
            self.layers.append(gru)

    def forward(self, rows: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        below, outputs = self.table[rows].sum(1, keepdim=True).clamp(-WIDE_RANGE, WIDE_RANGE), []
        for gru, state in zip(
            self.layers, states.split([layer.initial.shape[0] for layer in WEIGHTS.layers], 2), strict=True
        ):
            below = gru(below, state)[1]
            outputs.append(below)
        states = torch.cat(outputs, 2)
        return self.network.output(self.network.head(states).clamp(0, WIDE_RANGE)).sigmoid(), states


class WholeTurns(OneStep):
    def forward(self, rows: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """rows[word, turn, feature] -> every word's scores."""
        below, outputs = self.table[rows].sum(2).clamp(-WIDE_RANGE, WIDE_RANGE), []
        for gru, state in zip(self.layers, states.chunk(len(self.layers), 2), strict=True):
            below = gru(below, state)[0]
            outputs.append(below)
        states = torch.cat(outputs, 2)
        return self.network.output(self.network.head(states).clamp(0, WIDE_RANGE)).sigmoid(), states[-1:]


class BareGru(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(96, 256)

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self.gru(inputs, state)[1]


def initial_states() -> Any:
    return np.concatenate([layer.initial.read("f4", None) for layer in WEIGHTS.layers])[None, None]


def in_onnx(module: nn.Module, inputs: Any, state: Any, **export: Any) -> Step:
    graph, options = io.BytesIO(), onnxruntime.SessionOptions()
    example = torch.from_numpy(inputs), torch.from_numpy(state)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), example, graph, input_names=["inputs", "state"], dynamo=False, **export)
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.getvalue(), options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs, state: session.run(names, {"inputs": inputs, "state": state})


def in_torch(module: nn.Module) -> Step:
    module.eval().requires_grad_(False)
    return lambda inputs, state: [part.numpy() for part in module(torch.from_numpy(inputs), torch.from_numpy(state))]


def table_rows(code: int, repeat: int = 0, marked: bool = False) -> Any:
    pause, duration, *writing = (code >> bit & 0xF for bit in range(features.PAUSE_BIT, 56, 4))
    rows = [pause, features.FIRST_DURATION + duration, features.FIRST_REPEAT + repeat]
    suffix, word = divmod(code % (1 << features.PAUSE_BIT), 1 << features.SUFFIX_BIT)
    rows += [features.FIRST_SUFFIX + suffix, features.FIRST_SUFFIX + features.SUFFIXES + word]
    for feature, value in enumerate([*writing, marked]):
        rows.append(features.FIRST_WRITING + features.WRITING_ROWS * feature + value if value else NO_ROW)
    return np.array([rows])


def as_model(step: Step) -> Model:
    """`en` with its kernel swapped for another engine, to score that engine through the same core."""
    model, states, latest = RecurrentModel(WEIGHTS), initial_states(), list[int]()
    marked_for = 0  # further words

    def other_step(_: Any, row: Any, code: int) -> None:
        nonlocal states, marked_for
        name = code & 0x7FFFFFFF
        row[:], states = step(table_rows(code, latest.index(name) + 1 if name in latest else 0, marked_for > 0), states)
        latest[:] = [name, *latest[: features.REPEAT_REACH - 1]]
        if code == END:
            states, latest[:] = initial_states(), []
        else:
            marked_for = features.MARK_MEMORY if code >> 56 else max(0, marked_for - 1)

    model.step = other_step
    return model


def stepper(step: Step, inputs: Any, state: Any) -> Callable[[str], None]:
    """The engine's step alone: its input is ready, and nothing reads its scores."""

    def run(word: str) -> None:
        nonlocal state
        state = step(inputs, state)[-1]

    return run


def batched_onnx(turns: list[list[str]], size: int, threads: int) -> Callable[[], object]:
    """The network alone over finished turns, sorted by length so that a batch needs little padding."""
    codes, ordered, batches = load_model("en").codes, sorted(turns, key=len), []
    for first in range(0, len(ordered), size):
        batch = [[*map(codes.__getitem__, turn), END] for turn in ordered[first : first + size]]
        rows = [[table_rows(code)[0] for code in turn + [END] * (len(batch[-1]) - len(turn))] for turn in batch]
        batches.append((np.array(rows).swapaxes(0, 1).copy(), initial_states().repeat(len(batch), 1)))
    axes = {"inputs": {0: "words", 1: "turns"}, "state": {1: "turns"}}
    run = in_onnx(WholeTurns(), *batches[0], dynamic_axes=axes)
    pool = ThreadPoolExecutor(threads)
    return lambda: list(pool.map(run, *zip(*batches, strict=True)))


def engines() -> dict[str, tuple[Callable[[str], None], Model | None]]:
    network = table_rows(load_model("en").codes["the"]), initial_states()
    bare = np.ones((1, 1, 96), np.float32), np.zeros((1, 1, 256), np.float32)
    steps = {"en in ONNX Runtime": in_onnx(OneStep(), *network), "en in PyTorch": in_torch(OneStep())}
    return {name: (stepper(step, *network), as_model(step)) for name, step in steps.items()} | {
        "bare GRU 256 in ONNX Runtime": (stepper(in_onnx(BareGru(), *bare), *bare), None)
    }
