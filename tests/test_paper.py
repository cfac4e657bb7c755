import numpy as np
import pytest
from helpers import CLAUSES, fed, pushed, speech
from numpy_paper import NumpyPaper, forward

from streamseg.models import BUNDLED, file
from streamseg.models.paper import Encoder, Encoding, PaperWeights, expand
from streamseg.training.corpus import Turn
from streamseg.training.paper import kernels
from streamseg.training.paper.trainer import best_triggers, examples, trigger_scores

WEIGHTS = file.read(BUNDLED["paper"]).parse(PaperWeights)


def decision_scores(events):
    return [event.score for event in events if event.type == "decision"]


def test_the_bundled_model_has_the_papers_shape():
    encoding = WEIGHTS.encoding
    assert (len(encoding.tagger.tags), len(encoding.triggers), encoding.window) == (39, 30, 6)
    assert WEIGHTS.hidden.shape[1] == 69 * 6 + 1


@pytest.mark.parametrize("count", [1, 2, 3, 4, 400])
def test_the_kernel_equals_plain_numpy(count):
    words, reference = speech(count, count), NumpyPaper(WEIGHTS)
    expected = [reference.push(word) for word in words][3:] + [reference.score(back) for back in (2, 1) if back < count]
    assert decision_scores(pushed(words, model="paper", decisions=True)) == pytest.approx([*expected, 1], abs=1e-4)


def test_given_tags_are_used_instead_of_the_taggers():
    words, reference = ["we", "saw", "her", "duck", "fly", "home", "again"], NumpyPaper(WEIGHTS)
    tags = ["PRP", "VBD", "PRP", "UH", "VB", "CC", "RB"]
    tagged = [{"word": word, "pos": tag.lower()} for word, tag in zip(words, tags, strict=True)]
    scores = decision_scores(fed([{"words": tagged}], model="paper", decisions=True))
    assert scores[:4] == pytest.approx(list(map(reference.push, words, tags, strict=False))[3:], abs=1e-4)
    assert scores != decision_scores(pushed(words, model="paper", decisions=True))


def test_backpropagation_passes_a_gradient_check():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.7, (3, 13)).astype(np.float32), rng.normal(0, 0.7, 4).astype(np.float32)
    window, inputs = np.array([[1, -1, 5, 10]], np.int32), np.full(12, 0.1)
    inputs[[1, 5, 10]] = 0.9

    def gradients(at):
        exact = [part.astype(float) for part in at]
        result = [np.zeros(part.shape) for part in exact]
        for part, slopes in zip(exact, result, strict=True):
            for index in np.ndindex(part.shape):
                for sign in (1, -1):
                    part[index] += sign * 1e-5
                    slopes[index] += sign * (1 - forward(*exact, inputs)) ** 2 / 2 / 2e-5
                    part[index] -= sign * 1e-5
        return result

    steps = [np.zeros_like(part) for part in weights]
    for _ in range(2):  # the second step has momentum
        before = [part.copy() for part in weights]
        expected = [-0.3 * slopes + 0.3 * step for slopes, step in zip(gradients(weights), steps, strict=True)]
        kernels.backpropagate(*weights, *steps, window, np.ones(1, np.float32), np.float32(0.3), np.float32(0.3))
        for now, then, change in zip(weights, before, expected, strict=True):
            np.testing.assert_allclose(now - then, change, rtol=1e-3, atol=2e-7)


@pytest.mark.parametrize(
    ("word", "treebank", "tokens"),
    [
        ("I’m", ["i", "'m"], ["i", "am"]),
        ("can't", ["ca", "n't"], ["can", "not"]),
        ("won't,", ["wo", "n't"], ["will", "not"]),
        ("that's", ["that", "'s"], ["that", "'s"]),
        ("o'clock", ["o'clock"], ["o'clock"]),
    ],
)
def test_contractions_expand_as_treebank_tokens_do(word, treebank, tokens):
    assert expand(word) == [token for part in treebank for token in expand(part)] == tokens


def test_trigger_scores_worked_by_hand():
    turns = [Turn(["yes", "and", "you", "and", "me"], [0, 4]), Turn(["yes"], [0])]
    scores = trigger_scores(turns)
    assert scores == {"yes": (2 * 3 / 4, 2 * 3 / 4), "and": (0, 1 * 2 / 4), "you": (0, 0), "me": (1 * 2 / 3, 0)}
    assert best_triggers(turns) == ["yes", "me", "and", "you"]


@pytest.mark.parametrize(("uses_tags", "triggers", "block"), [(True, 0, 39), (False, 30, 30), (True, 30, 69)])
def test_the_three_encodings(uses_tags, triggers, block):
    encoder = Encoder(Encoding(4, WEIGHTS.encoding.tagger, uses_tags, WEIGHTS.encoding.triggers[:triggers]))
    gaps = examples([Turn(["yeah", "but", "i"], [0, 2])], encoder, given_tags=False)
    assert (gaps.inputs, gaps.ends.tolist()) == (4 * block, [True, False])
    blocks = [sorted({int(active) // block for active in window if active >= 0}) for window in gaps.windows]
    assert blocks == [[1, 2, 3], [0, 1, 2]]  # W/2 - 1 dummies at each end


def test_the_optional_features():
    encoder = Encoder(Encoding(2, WEIGHTS.encoding.tagger, False, [], marks_repeats=True, marks_phrasal_and=True))
    words, tags = ["we", "we", "trip", "and", "fall", "and", "it"], ["PRP", "PRP", "VB", "CC", "VB", "CC", "PRP"]
    windows = examples([Turn(words, [6], pos=tags)], encoder, given_tags=True).windows
    assert [[int(active) - 2 for active in window if active >= 2] for window in windows] == [[0], [], [], [1], [0], []]


def test_the_tagger():
    words = CLAUSES[0].split()
    tags = examples([Turn(words, [])], Encoder(WEIGHTS.encoding), given_tags=False).tags
    assert " ".join(WEIGHTS.encoding.tagger.tags[tag] for tag in tags) in (
        f"UH PRP VBD RB {about} CD NNS {ago}" for about in ("RB", "IN") for ago in ("RB", "IN")
    )
