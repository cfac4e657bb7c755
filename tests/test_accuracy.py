"""Floors for the bundled models. The first test needs no corpus; the rest run where the corpora are at hand."""

from itertools import accumulate

import pytest
from accuracy import auc, capitals_f1, finished_scores, live_eager, punctuation_f1
from helpers import TURNS, shared
from watson import watson_figures

from streamseg import load_model
from streamseg.core.settings import Settings
from streamseg.options import Options
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.scoring import as_written, score

# Bars that the bundled weights fall short of. Each stays in view, beside a lower one that guards what they do reach.
UNMET = pytest.mark.xfail(strict=True, reason="the bundled model falls short of this bar")


def settings(model="en", **options):
    return Settings(load_model(model), Options(**options))


def corpus(name):
    return read_corpus(shared(f"corpora/{name}.jsonl.xz"))


@pytest.mark.parametrize(("model", "floor"), [("en", 0.88), ("en-open", 0.85), ("paper", 0.65)])
def test_a_bundled_model_is_not_a_poor_one(model, floor):
    turns = [Turn(" ".join(turn).split(), [n - 1 for n in accumulate(len(c.split()) for c in turn)]) for turn in TURNS]
    assert score(turns, settings(model)).counts().f1 >= floor


@pytest.mark.parametrize(
    ("model", "name", "unit", "times", "floor"),
    [
        ("paper", "swda.test", "clause", False, 0.67),
        ("en", "swda.test", "clause", False, 0.818),
        ("en", "mrda.test", "clause", False, 0.72),
        pytest.param("en", "mrda.test", "clause", True, 0.76, marks=UNMET),
        ("en", "mrda.test", "clause", True, 0.757),
        ("en", "swbd-asr.dev", "clause", True, 0.755),
        ("en", "earnings21.test", "sentence", False, 0.679),
        ("en-open", "swda.test", "clause", False, 0.742),
        ("en", "gum_small.dev", "small-clause", False, 0.815),
        ("en-open", "gum_small.dev", "small-clause", False, 0.815),
        ("en", "commands.dev", "clause", False, 0.95),
        ("en-open", "commands.dev", "clause", False, 0.95),
    ],
)
def test_inner_f1(model, name, unit, times, floor):
    assert score(corpus(name), settings(model, unit=unit), times).counts().f1 >= floor


@pytest.mark.parametrize("model", ["en", "en-open"])
@pytest.mark.parametrize(("name", "floor"), [("gum_written.dev", 0.97), ("earnings21_marked.dev", 0.73)])
def test_sentences_as_written(model, name, floor):
    assert score(as_written(corpus(name)), settings(model, unit="sentence")).counts().f1 >= floor


@pytest.mark.parametrize("model", ["en", "en-open"])
def test_what_punctuate_restores(model):
    assert capitals_f1(corpus("gum_written.dev"), model) >= 0.78
    assert punctuation_f1(corpus("iwslt2011.dev"), model)["all"] >= 0.572


@pytest.mark.parametrize("model", ["en", "en-open"])
def test_finished_tells_whole_turns_from_those_cut_off(model):
    assert auc(*finished_scores(corpus("swda.dev"), model)) >= 0.85


@pytest.mark.parametrize(
    ("name", "floor"),
    [
        pytest.param("swda.test", 0.845, marks=UNMET),
        pytest.param("swbd-asr.dev", 0.775, marks=UNMET),
        ("swda.test", 0.84),
        ("swbd-asr.dev", 0.772),
    ],
)
def test_the_large_models_clauses(large, name, floor):
    assert score(corpus(name), settings(large)).counts().f1 >= floor


def test_silence_brings_nine_cuts_in_ten_within_its_patience():
    live = live_eager(corpus("swbd-timed.dev"))
    assert round(live.delay(90), 2) <= 1.2
    assert live.counts().f1 >= 0.85


@pytest.mark.parametrize(
    ("name", "loss"), [pytest.param("swda.test", 0.01, marks=UNMET), ("swda.test", 0.014), ("swbd-timed.dev", 0.01)]
)
def test_eager_is_quick_and_nearly_as_right(name, loss):
    patient, eager = (score(corpus(name), settings(eager=eager)) for eager in (False, True))
    assert eager.mean_wait <= 1.5
    assert eager.counts().f1 >= patient.counts().f1 - loss


@pytest.mark.parametrize("timers", [False, True])
def test_real_watson_captures(timers):
    live, finals = (
        watson_figures(shared("asr").parent, settings(finals_only=only, turn_timeout=Options().turn_timeout * timers))
        for only in (False, True)
    )
    assert live["f1"] >= 0.75
    assert live["words_as_in_finals"] >= 0.995
    assert live["calls_unlike_finals_once_corrected"] == 0
    assert live["share_corrected"] <= 0.03
    assert finals["words_as_in_finals"] == 1
    assert not timers or live["delay_p90_s"] <= finals["delay_p90_s"] / 2
