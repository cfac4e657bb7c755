import random

import numpy as np
import pytest
from helpers import speech

from streamseg import load_model
from streamseg.events import Word
from streamseg.models import BUNDLED, features, file
from streamseg.models import recurrent_kernel as kernel
from streamseg.models.lexicon import Lexicon
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights
from streamseg.models.row import OUTPUTS, ROW_SIZE
from streamseg.models.stepping import CHECKPOINT_WORDS, END

WEIGHTS = file.read(BUNDLED["en"]).parse(RecurrentWeights)
ROUNDING = 0.003  # the approximate tanh, against the same steps in floats; and the mean effect of the bytes
BYTES = 0.1  # the largest effect of the bytes on any one score
QUANTISING = 0.02  # int8 weights too, against a fresh network's floats


def timed_words(count):
    rng, words = np.random.default_rng(0), [*speech(count - 4), "xyzzy", "xyzzy", "the", "the"]
    words[10:16] = ["(See", "Dr.", "Susan,", "iPhone)", '"why?"', "!"]
    starts = np.cumsum(rng.choice([0.2, 0.25, 0.9], count)).tolist()
    return [
        Word(text, start, start + 0.2) if index % 50 < 40 else Word(text)
        for index, (text, start) in enumerate(zip(words, starts, strict=True))
    ]


def kernel_rows(model, words):
    context = model.open()
    [steps] = model.score([(context, words)])
    return np.vstack([np.array(steps[0].values).reshape(-1, ROW_SIZE), context.pad().values])


def network_inputs(model, words):
    """The columns that the torch network takes, for each step, the padding included."""
    codes = [model.encode(word, previous) for word, previous in zip(words, [None, *words], strict=False)] + [END]
    names, inputs = [code & 0x7FFFFFFF for code in codes], []
    for at, code in enumerate(codes):
        repeat = next(
            (back for back in range(1, min(at, features.REPEAT_REACH) + 1) if names[at - back] == names[at]), 0
        )
        pause, duration, *writing = (code >> bit & 0xF for bit in range(32, 56, 4))
        marked = any(earlier >> 56 for earlier in codes[max(0, at - features.MARK_MEMORY) : at])
        inputs.append([pause, duration, repeat, code >> 18 & 0x3FFF, code & 0x3FFFF, *writing, marked])
    return np.array(inputs)


def test_each_step_of_the_kernel_equals_that_of_a_naive_gru():
    """Each product starts from the kernel's own state, or one value that rounds the other way would spread."""

    def apply(dense, x):
        return dense.matrix.restore() @ x + dense.biases.read("f4", None)

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def rounded(x, step=1 / 64):
        return np.floor(x / step + 0.5) * step

    def layers(state):
        return np.split(state[:448] / kernel.STATE_SCALE, 2)

    model, words, table = load_model("en"), timed_words(200), WEIGHTS.table.restore()
    firsts = [0, features.FIRST_DURATION, features.FIRST_REPEAT, features.FIRST_SUFFIX]
    firsts.append(features.FIRST_SUFFIX + features.SUFFIXES)
    context = model.open()
    for word, inputs in zip(words, network_inputs(model, words), strict=False):
        before, row, after = layers(context.state), context.append(word).values, layers(context.state)
        writing = [features.FIRST_WRITING + 16 * number + value for number, value in enumerate(inputs[5:]) if value]
        below = table[[*(inputs[:5] + firsts), *writing]].sum(0).clip(-7, 7)
        below = rounded(below, abs(below).max() / 64)
        for layer, old, new in zip(WEIGHTS.layers, before, after, strict=True):
            fresh, kept = np.split(apply(layer.inputs, below), 3), np.split(apply(layer.hidden, rounded(old)), 3)
            reset, keep = sigmoid(fresh[0] + kept[0]), sigmoid(fresh[1] + kept[1])
            expected, below = keep * old + (1 - keep) * np.tanh(fresh[2] + reset * kept[2]), rounded(new)
            np.testing.assert_allclose(new, expected, atol=ROUNDING)
        head = apply(WEIGHTS.head, rounded(np.concatenate(after))).clip(0, 7)
        np.testing.assert_allclose(row, sigmoid(apply(WEIGHTS.output, rounded(head, head.max() / 128))), atol=ROUNDING)


@pytest.mark.parametrize("fresh", [False, True])
def test_the_kernel_matches_torch_even_after_another_turn(fresh):
    torch = pytest.importorskip("torch")
    from streamseg.training.recurrent.network import Network

    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    network = Network(Lexicon(sorted(set(speech(100)))), 10, (34, 6, 50), 22) if fresh else Network.restore(WEIGHTS)
    network.features.data += 0.1 * fresh * torch.randn_like(network.features)
    model, words = RecurrentModel(network.export(list(OUTPUTS), True)), timed_words(200)
    turn = np.vstack([[0, 0, 0, 0, features.START_ID, 0, 0, 0, 0, 0], network_inputs(model, words)])
    logits, _, _ = network(torch.tensor(np.vstack([turn, turn]))[:, None])
    expected = logits[len(turn) + 1 :, 0].sigmoid().detach().numpy()
    differences = abs(kernel_rows(model, words) - expected)
    assert differences.max() < (QUANTISING if fresh else BYTES)
    assert differences.mean() < ROUNDING


@pytest.mark.parametrize("with_state", [False, True])
def test_the_training_gru_matches_torchs_both_ways(with_state):
    torch = pytest.importorskip("torch")
    from streamseg.training.recurrent.gru import run_in_bfloat16

    torch.manual_seed(0)
    layer, inputs = torch.nn.GRU(20, 37), torch.randn(12, 5, 20, requires_grad=True)
    state, arriving = torch.randn(1, 5, 37).tanh() if with_state else None, torch.randn(12, 5, 37)

    def results(outputs, last):
        return outputs.float(), last, *torch.autograd.grad((outputs * arriving).sum(), [inputs, *layer.parameters()])

    for ours, theirs in zip(
        results(*run_in_bfloat16(layer, inputs, state)), results(*layer(inputs, state)), strict=True
    ):
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


def test_scores_do_not_drift_over_hours():
    passage = list(map(Word, speech(1000)))
    passes = kernel_rows(load_model("en"), passage * 40)[:-1].reshape(40, -1)
    soon, late = passes[2] - passes[1], passes[-1] - passes[1]  # each pass rounds in its own way
    assert abs(late).max() < BYTES
    assert abs(late).mean() < min(ROUNDING, 1.1 * abs(soon).mean())
    assert abs(late.mean()) < 1e-4


def test_streams_scored_together_get_their_own_scores(model):
    model, texts = load_model(model), [timed_words(50)[size : 2 * size] for size in (9, 0, 1, 22)]
    contexts = [model.open() for _ in texts]
    together = model.score(list(zip(contexts, texts, strict=True)))
    for context, words, steps in zip(contexts, texts, together, strict=True):
        alone = model.open()
        assert [scores.gap("clause", 3) for scores in steps] == [alone.append(word).gap("clause", 3) for word in words]
        assert context.save() == alone.save()


@pytest.mark.parametrize("seed", range(5))
def test_a_rewound_context_is_as_if_it_had_never_read_those_words(model, seed):
    model, rng, kept = load_model(model), random.Random(seed), []
    context = model.open()
    for word in timed_words(120):
        context.append_revisable(word, 9)
        kept.append(word)
        assert context.revisable < 9 + 2 * CHECKPOINT_WORDS
        if rng.random() < 0.1 and len(kept) > 10:
            context.rewind(words := rng.randint(1, min(10, context.revisable)))
            del kept[-words:]
    fresh = model.open()
    model.score([(fresh, kept)])
    assert (context.state.tolist(), context.scores.gap("clause", 3)) == (
        fresh.state.tolist(),
        fresh.scores.gap("clause", 3),
    )


def test_a_kernel_refuses_other_arrays_rather_than_compile_in_mid_stream():
    arrays, state = load_model("en").step.args, load_model("en").initial_state.copy()
    kernel.read(*arrays, state, np.zeros(ROW_SIZE, np.float32), END)
    with pytest.raises(TypeError, match="No matching definition"):
        kernel.read(*arrays, state, np.zeros(ROW_SIZE, np.float64), END)


def test_that_a_stream_has_had_marks_outlives_the_turn():
    def score_after(earlier):
        context = load_model("en").open()
        for text in earlier:
            context.append(Word(text))
        context.start_turn()
        return context.append(Word("Yes")).gap("sentence", 0)

    assert score_after([]) == score_after(["Well"]) != score_after(["Well."])
    assert score_after(["Well.", *["so"] * features.MARK_MEMORY]) == score_after([])


def test_a_score_moves_smoothly_with_the_length_of_the_silence():
    context = load_model("en").open()
    scores = [context.append(Word(text)) for text in ["so", "we", "went", "to", "the", "shop"]][-1]
    curve = [scores.gap("clause", 0, seconds) for seconds in (0, 0.6, 0.9, 1.5, 2.4)]
    assert curve == sorted(set(curve))
    assert scores.gap("clause", 0, 60) == curve[-1]
    assert scores.gap("finished", 0, 1.0) == scores.gap("finished", 0)
