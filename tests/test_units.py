"""What the bundled models make of each unit."""

import pytest

from streamseg import load_model, split
from streamseg.events import Word


@pytest.mark.parametrize("name", ["en", "en-open"])
@pytest.mark.parametrize(
    "parts",
    [
        "lock the front door / and close the garage / then play some jazz",
        "add salt and pepper to the list",
        "turn off the kitchen lights / and set an alarm for seven",
        "how far is it between paris and rome",
    ],
)
def test_compound_commands(name, parts):
    assert " / ".join(split(parts.replace("/ ", ""), name)) == parts


@pytest.mark.parametrize(
    "parts",
    [
        "i think / she left early / because the train was late",
        "if it rains tomorrow / we will stay at home",
        "he wanted to buy a new car",
    ],
)
def test_small_clauses(parts):
    assert " / ".join(split(parts.replace("/ ", ""), unit="small-clause")) == parts


def test_a_whole_request_looks_more_finished_than_one_cut_off():
    context = load_model().open()
    scores = [context.append(Word(word)).gap("finished", 0) for word in "what is the weather in boston".split()]
    assert scores[-1] > 0.7 > 0.3 > max(scores[1], scores[2], scores[4])
