"""Captions are read back with independent parsers."""

import html
import json
import random
from itertools import pairwise

import pytest
import srt
import webvtt
from helpers import DATA, fed, run, speech

from streamseg.output import make_writer


def parsed(data, kind):
    """Each cue's start, end and lines."""
    if kind == "srt":
        return [
            (c.start.total_seconds(), c.end.total_seconds(), c.content.split("\n")) for c in srt.parse(data.decode())
        ]

    def seconds(stamp):
        return sum(float(part) * 60**power for power, part in enumerate(reversed(stamp.split(":"))))

    return [
        (seconds(c.start), seconds(c.end), html.unescape(c.text).split("\n")) for c in webvtt.from_string(data.decode())
    ]


def captions(words, kind, **options):
    return parsed(make_writer(kind)(fed([{"words": words}], details=True, **options)), kind)


@pytest.fixture(params=["srt", "vtt"])
def kind(request):
    return request.param


@pytest.mark.parametrize("threshold", [None, 1.0])
def test_cues_fit_and_keep_their_words_times(kind, threshold):
    rng, clock, words = random.Random(1), 3590.0, []
    for word in speech(500):
        clock += 2.5 if rng.random() < 0.03 else 0.05
        words.append({"word": word, "start": round(clock, 3), "end": round(clock := clock + 0.25, 3)})
    rest = words
    for start, end, lines in captions(words, kind, threshold=threshold):
        said = " ".join(lines).split()
        mine, rest = rest[: len(said)], rest[len(said) :]
        assert said == [word["word"] for word in mine]
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        assert (start, end) == pytest.approx((mine[0]["start"], mine[-1]["end"]), abs=1e-6)
        assert all(after["start"] - before["end"] <= 2 for before, after in pairwise(mine))
    assert rest == []


def test_a_long_segment_is_divided_at_its_best_gap(kind):
    clauses = ["the doctor said i should take it easy for a week", "so my neighbour has been doing the shopping"]
    words = [{"word": word, "start": i / 3, "end": (i + 1) / 3} for i, word in enumerate(" ".join(clauses).split())]
    assert [" ".join(lines) for _, _, lines in captions(words, kind, threshold=1.0)] == clauses


def test_markup_stays_text(kind):
    said = ["<b>", "R&D", "-->", "{\\an8}"]
    data = make_writer(kind)(
        fed([{"words": [{"word": w, "start": 1, "end": 1} for w in said]}], details=True, threshold=1)
    )
    [(start, end, [line])] = parsed(data, kind)
    assert line.replace("\u2060", "").split() == said
    assert (b"<b>" not in data, data.count(b"-->"), end > start) == (True, 1, True)


def test_a_word_longer_than_a_line_is_broken(kind):
    lines = [line for _, _, lines in captions([{"word": "x" * 130, "start": 0, "end": 9}], kind) for line in lines]
    assert ("".join(lines), max(map(len, lines))) == ("x" * 130, 42)


def test_captions_wait_for_finals_where_only_those_have_times(kind):
    cues = parsed(run("--output", kind, DATA / "asr" / "azure.jsonl").stdout, kind)
    assert (cues[0][0], cues[-1][1]) == pytest.approx((0.6, 9.33))
    assert " ".join(line for cue in cues for line in cue[2]).endswith("early. Yes, yes, bring them upstairs.")


def test_no_input_is_a_valid_empty_file():
    assert run("--output", "vtt", stdin=json.dumps({})).stdout == b"WEBVTT\n\n"
