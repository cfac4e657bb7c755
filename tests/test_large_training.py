"""Training the large model, on a tiny random base."""

import copy
import json
import lzma
import random
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import speech

from streamseg import load_model
from streamseg.cli.data import train
from streamseg.models.large.head import GAP_SCORES
from streamseg.models.large.model import LargeModel
from streamseg.models.large.pretrained import Pretrained
from streamseg.models.large.reading import OPENING_TOKEN, TURN_END, Step, key_of
from streamseg.models.row import LOOKAHEADS, OUTPUTS
from streamseg.training.corpus import Turn

torch = pytest.importorskip("torch")

from streamseg.training.large import jobs, recipe  # noqa: E402
from streamseg.training.large.network import Network  # noqa: E402
from streamseg.training.large.passages import Passages  # noqa: E402
from streamseg.training.large.rehearsal import RehearsedModel  # noqa: E402
from streamseg.training.large.trainer import Schedule, Trainer  # noqa: E402
from streamseg.training.recurrent.data import Use  # noqa: E402
from streamseg.training.recurrent.jobs import user_table  # noqa: E402
from streamseg.training.recurrent.trainer import Run  # noqa: E402


def toy_turns(count, size=40):
    """A unit ends before each "the", which is no rule that the guide knows."""
    turns = [speech(size, seed) for seed in range(count)]
    return [Turn(words, [i for i in range(size) if words[i + 1 : i + 2] in ([], ["the"])]) for words in turns]


def restored(tiny, integers):
    return Network.restore(tiny.weights, Pretrained(tiny.weights.source), integers)


def kernel_and_torch_scores(weights, words):
    """Every score of a short turn, from the kernel and from torch in floats."""
    model, network = LargeModel(weights, keep=False), Network.restore(weights, Pretrained(weights.source), False)
    model.unsure = 0, 1
    steps, guide, rows = [Step(TURN_END, 0, 0)], model.guide.open(), []
    for word in words:
        steps.append(steps[-1].followed_by(key_of(word.text), model.guide.encode(word, guide.previous)))
        rows.append(guide.append(word).values.tolist())
    tokens = [model.transformer.tokens[step.key] for step in steps]
    logits = network(
        torch.tensor([[OPENING_TOKEN, *(token for word in tokens for token in word)]]),
        torch.tensor(list(map(len, tokens))).cumsum(0)[1:],
        torch.tensor([step.feature_rows() for step in steps[1:]]),
        torch.tensor(rows).logit(1e-4),
    )
    ours = [
        [scores.gap(output, back) for output in OUTPUTS[:-1] for back in range(LOOKAHEADS)]
        for scores in model.score([(model.open(), words)])[0][LOOKAHEADS:]
    ]
    return np.array(ours), logits.sigmoid().numpy(force=True)[LOOKAHEADS:, : len(ours[0])]


def test_the_kernel_scores_as_torch_does(tiny):
    words = Turn(speech(60), [], start=list(range(60)), end=[n + 0.4 for n in range(60)]).as_words()
    ours, theirs = kernel_and_torch_scores(tiny.weights, words)
    assert ours == pytest.approx(theirs, abs=0.03)


def test_the_bundled_model_scores_as_torch_does(large):
    ours, theirs = kernel_and_torch_scores(jobs.read_weights("large"), Turn(speech(90), []).as_words())
    assert (abs(ours - theirs).mean() < 0.002, abs(ours - theirs).max() < 0.06) == (True, True)


def test_the_layers_are_those_of_the_reference_implementation(tiny):
    reference = pytest.importorskip("transformers").AutoModel.from_pretrained(tiny.base, dtype=torch.float32)
    tokens = torch.arange(60).reshape(2, 30)
    ours = Network(Pretrained(tiny.weights.source), 3, 2, 4, integers=False).read(tokens)
    torch.testing.assert_close(ours, reference(tokens).last_hidden_state.flatten(0, 1), atol=1e-4, rtol=1e-4)


def test_integers_give_the_gradients_of_floats(tiny):
    gradients = []
    for integers in (False, True):
        network = restored(tiny, integers)
        network.read(torch.arange(60).reshape(2, 30))[:, :5].sum().backward()
        gradients.append(torch.cat([p.grad.flatten() for p in network.layers.parameters()]))
    assert (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()


def test_training_sees_a_turn_as_the_kernel_does(tiny):
    words = ["So,", "we", "went", "home.", "Then", "it", "rained"]
    table = user_table(
        [Turn([w.strip(",.").lower() for w in words], [3, 6], punct=[",", "", "", ".", "", "", ""])], "sentence"
    )
    table.use = replace(table.use, shown=1, writer="recogniser", joined=0)
    model = load_model(tiny.path)
    batch = next(Passages([table], Pretrained(tiny.weights.source).tokenizer, 4000, 0).batches(0, 6))
    steps = [Step(TURN_END, 0, 0)]
    for word in Turn(words, []).as_words():
        steps.append(steps[-1].followed_by(key_of(word.text), model.guide.encode(word, None)))
    steps.append(steps[-1].followed_by(TURN_END))
    wanted = [(model.transformer.tokens[step.key][-1], *step.feature_rows()) for step in steps[1:]]
    drawn = list(map(tuple, torch.column_stack([batch.tokens.flatten()[batch.lasts], batch.features]).tolist()))
    assert any(drawn[first : first + len(wanted)] == wanted for first in range(len(drawn)))


def test_a_restored_network_exports_the_same_scores(tiny):
    words, again = Turn(speech(30), []).as_words(), restored(tiny, True).export(tiny.weights.thresholds)
    assert kernel_and_torch_scores(again, words)[0] == pytest.approx(
        kernel_and_torch_scores(tiny.weights, words)[0], abs=0.005
    )


def test_an_interrupted_run_ends_as_a_whole_one_does(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("streamseg.training.large.trainer.DRAW_WORDS", 2000)

    def trained(name, *stops):
        for until in stops:
            tables, tokenizer = [user_table(toy_turns(50), "clause")], Pretrained(tiny.weights.source).tokenizer
            trainer = Trainer(restored(tiny, True), tokenizer, tables, Schedule(4000, 1e-3, 5), Run(tmp_path / name))
            trainer.train(until)
        return trainer.network.export(tiny.weights.thresholds)

    assert trained("broken", 0.5, 1) == trained("whole", 1)


def test_a_rehearsed_model_scores_the_same_without_the_language_model(tiny):
    def scores(model):
        return [s.gap("clause", 3) for turn in turns for s in model.score([(model.open(), turn.as_words())])[0]]

    turns, rehearsed = toy_turns(2, 200), RehearsedModel(tiny.weights)
    rehearsed.rehearse(turns)
    rehearsed.transformer.layers = None
    assert scores(rehearsed) == scores(load_model(tiny.path))


def test_calibration_trusts_the_guide_less_where_it_is_wrong(tiny):
    context, rng = load_model("en").open(), random.Random(0)
    words = Turn(speech(3000), []).as_words()
    advice = [context.append(word).gap("clause", 3) for word in words][3:]
    contrary = Turn(speech(3000), [i for i, score in enumerate(advice) if 0.05 < score < 0.4 or rng.random() < 0.02])
    weights = jobs.calibrated(copy.deepcopy(tiny.weights), {"clause": [[contrary]]})
    change = weights.head.trust.read("f4", GAP_SCORES) - tiny.weights.head.trust.read("f4", GAP_SCORES)
    assert (np.flatnonzero(change).tolist(), change[0] < -0.5) == ([0, 7, 12], True)


def test_fine_tuning_learns_from_one_endless_turn(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "FINE_TUNING", replace(jobs.FINE_TUNING, rate=0.02))  # this model starts from nothing
    [turn] = toy_turns(1, 5000)
    (tmp_path / "data.jsonl").write_text(json.dumps({"words": turn.words, "ends": turn.ends}))
    arguments = tmp_path / "data.jsonl", "--from", tiny.path, "--out", tmp_path / "m.ssm", "--words", 25_000
    result = CliRunner().invoke(train, list(map(str, arguments)), catch_exceptions=False)
    after, before = map(float, re.search(r"F1 (\S+) .* before: (\S+)\)", result.stdout).groups())
    assert after > before + 0.2
    assert load_model(tmp_path / "m.ssm").thresholds.keys() == tiny.weights.thresholds.keys()
    assert load_model(tmp_path / "m.ssm").unsure[0] < tiny.weights.unsure[0]


def test_the_recipe_runs(tiny, tmp_path, monkeypatch):
    lines = "\n".join(json.dumps({"words": turn.words, "ends": turn.ends}) for turn in toy_turns(10))
    monkeypatch.setattr(recipe, "USES", (Use("toy", 1, "clause", trust=1),))
    monkeypatch.setattr(recipe, "dev", lambda folder: {"clause": [toy_turns(10)]})
    monkeypatch.setattr(recipe, "DEPTH", 2)
    monkeypatch.setattr(recipe, "ADAPTED", 1)
    monkeypatch.setattr(jobs, "SMOL_LM", tiny.weights.source)
    (tmp_path / "toy.train.jsonl.xz").write_bytes(lzma.compress(lines.encode()))
    weights = jobs.train_bundled(tmp_path, tmp_path, None, Run(tmp_path / "checkpoint", words=4000))
    assert (weights.depth, len(weights.adapters), list(LargeModel(weights, keep=False).thresholds)) == (
        2,
        1,
        ["clause"],
    )
    assert weights.adapters[0][0].up.restore().any()
