"""Floors for the bundled models. The first test needs no corpus; the rest run where the corpora are at hand."""

from itertools import accumulate

import pytest
from helpers import TURNS, shared
from watson import watson_figures

from streamseg import load_model
from streamseg.core.settings import Settings
from streamseg.options import Options
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.scoring import score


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
        ("en", "swda.test", "clause", False, 0.81),
        ("en", "mrda.test", "clause", False, 0.72),
        ("en", "mrda.test", "clause", True, 0.76),
        ("en", "swbd-asr.dev", "clause", True, 0.75),
        ("en", "earnings21.test", "sentence", False, 0.66),
        ("en-open", "swda.test", "clause", False, 0.72),
    ],
)
def test_inner_f1(model, name, unit, times, floor):
    assert score(corpus(name), settings(model, unit=unit), times).counts().f1 >= floor


@pytest.mark.parametrize("name", ["swda.test", "swbd-timed.dev"])
def test_eager_is_quick_and_nearly_as_right(name):
    patient, eager = (score(corpus(name), settings(eager=eager)) for eager in (False, True))
    assert eager.mean_wait <= 1.5
    assert eager.counts().f1 >= patient.counts().f1 - 0.01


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
