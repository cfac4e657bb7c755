import numpy as np
import pytest
from helpers import speech

from streamseg import load_model
from streamseg.core.scorer import Scorer
from streamseg.events import Word
from streamseg.models import BUNDLED, features, file
from streamseg.models import recurrent_kernel as kernel
from streamseg.models.base import END, ROW_SIZE
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights

WEIGHTS = file.read(BUNDLED["en"]).parse(RecurrentWeights)
ROUNDING = 0.003  # int16 activations and the approximate tanh, against the same weights in floats
QUANTISING = 0.02  # int8 weights too, against a fresh network's floats


def timed_words(count):
    rng, words = np.random.default_rng(0), [*speech(count - 4), "xyzzy", "xyzzy", "the", "the"]
    starts = np.cumsum(rng.choice([0.2, 0.25, 0.9], count)).tolist()
    return [
        Word(text, start, start + 0.2) if index % 50 < 40 else Word(text)
        for index, (text, start) in enumerate(zip(words, starts, strict=True))
    ]


def kernel_rows(model, words):
    scorer = Scorer(model)
    rows = np.array(scorer.run(words)).reshape(-1, ROW_SIZE)
    scorer.pad()
    return np.vstack([rows, scorer.row])


def network_inputs(model, words):
    """[pause, duration, repeat, suffix, word] for each step, the padding included."""
    codes = [model.encode(word, previous) for word, previous in zip(words, [None, *words], strict=False)] + [END]
    names, inputs = [code & 0x7FFFFFFF for code in codes], []
    for at, code in enumerate(codes):
        repeat = next(
            (back for back in range(1, min(at, features.REPEAT_REACH) + 1) if names[at - back] == names[at]), 0
        )
        inputs.append([code >> 32 & 0xFF, code >> 40, repeat, code >> 16 & 0x7FFF, code & 0xFFFF])
    return np.array(inputs)


def test_the_kernel_equals_a_naive_gru():
    def apply(dense, x):
        return dense.matrix.restore() @ x + dense.biases.read("f4", None)

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    model, words, table, rows = load_model("en"), timed_words(200), WEIGHTS.table.restore(), []
    states = [layer.initial.read("f4", None) for layer in WEIGHTS.layers]
    firsts = [0, features.FIRST_DURATION, features.FIRST_REPEAT, features.FIRST_SUFFIX, features.FIRST_WORD]
    for inputs in network_inputs(model, words):
        below = table[inputs + firsts].sum(0).clip(-7, 7)
        for number, layer in enumerate(WEIGHTS.layers):
            fresh, kept = np.split(apply(layer.inputs, below), 3), np.split(apply(layer.hidden, states[number]), 3)
            reset, keep = sigmoid(fresh[0] + kept[0]), sigmoid(fresh[1] + kept[1])
            below = states[number] = keep * states[number] + (1 - keep) * np.tanh(fresh[2] + reset * kept[2])
        rows.append(sigmoid(apply(WEIGHTS.output, apply(WEIGHTS.head, np.concatenate(states)).clip(0, 7))))
    np.testing.assert_allclose(kernel_rows(model, words), rows, atol=ROUNDING)


@pytest.mark.parametrize("fresh", [False, True])
def test_the_kernel_matches_torch_even_after_another_turn(fresh):
    torch = pytest.importorskip("torch")
    from streamseg.training.recurrent.network import Network

    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    network = Network(sorted(set(speech(100))), 10, (34, 6, 50), 22) if fresh else Network.restore(WEIGHTS)
    model, words = RecurrentModel(network.export(True)), timed_words(200)
    turn = np.vstack([[0, 0, 0, 0, features.START_ID], network_inputs(model, words)])
    logits, _, _ = network(torch.tensor(np.vstack([turn, turn]))[:, None])
    expected = logits[len(turn) + 1 :, 0].sigmoid().detach().numpy()
    np.testing.assert_allclose(kernel_rows(model, words), expected, atol=QUANTISING if fresh else ROUNDING)


def test_scores_do_not_drift_over_hours():
    passage = list(map(Word, speech(1000)))
    rows = kernel_rows(load_model("en"), passage * 40)
    np.testing.assert_allclose(rows[39_000:40_000], rows[1000:2000], atol=0.02)


def test_nothing_compiles_in_mid_stream():
    kernel_rows(load_model("en"), timed_words(20))
    assert (len(kernel.step.signatures), len(kernel.run.signatures)) == (1, 1)
