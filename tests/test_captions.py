"""Captions are read back with independent parsers."""

import html
import json
import random
from itertools import pairwise

import pytest
import srt
import webvtt
from helpers import DATA, LivePipe, fed, run, speech

from streamseg import InputError, OptionError, Segmenter
from streamseg.options import Options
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


def written(messages, kind, **options):
    options |= {"details": True}
    return make_writer(kind, Options(**options))(fed(messages, **options))


def captions(words, kind, **options):
    return parsed(written([{"words": words}], kind, **options), kind)


def spoken(text, start, pace=0.3, **keys):
    words = [{"word": w, "start": start + pace * i, "end": start + pace * (i + 1)} for i, w in enumerate(text.split())]
    return {"words": words, **keys}


def assert_well_timed(cues):
    assert all(5 / 6 <= end - start <= 7.0001 for start, end, _ in cues)
    assert all(before[1] <= after[0] for before, after in pairwise(cues))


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
        assert start == pytest.approx(mine[0]["start"], abs=1e-6)
        assert end >= mine[-1]["end"] - 1e-6
        assert all(after["start"] - before["end"] <= 2 for before, after in pairwise(mine))
    assert rest == []


def test_a_long_segment_is_divided_at_its_best_gap(kind):
    clauses = ["the doctor said i should take it easy for a week", "so my neighbour has been doing the shopping"]
    words = [{"word": word, "start": i / 3, "end": (i + 1) / 3} for i, word in enumerate(" ".join(clauses).split())]
    assert [" ".join(lines) for _, _, lines in captions(words, kind, threshold=1.0)] == clauses


def test_markup_stays_text(kind):
    said = ["<b>", "R&D", "-->", "{\\an8}"]
    data = written([{"words": [{"word": w, "start": 1, "end": 1} for w in said]}], kind, threshold=1)
    [(start, end, [line])] = parsed(data, kind)
    assert line.replace("\u2060", "").split() == said
    assert (b"<b>" not in data, data.count(b"-->"), end > start) == (True, 1, True)


def test_a_word_longer_than_a_line_is_broken(kind):
    lines = [line for _, _, lines in captions([{"word": "x" * 130, "start": 0, "end": 9}], kind) for line in lines]
    assert ("".join(lines), max(map(len, lines))) == ("x" * 130, 42 if kind == "vtt" else 40)


def test_captions_wait_for_finals_where_only_those_have_times(kind):
    cues = parsed(run("--output", kind, DATA / "asr" / "azure.jsonl").stdout, kind)
    assert cues[0][0] == pytest.approx(0.6) and 9.33 <= cues[-1][1] < 10.5
    assert " ".join(line for cue in cues for line in cue[2]).endswith("early. Yes, yes, bring them upstairs.")


def test_no_input_is_a_valid_empty_file():
    assert run("--output", "vtt", stdin=json.dumps({})).stdout == b"WEBVTT\n\n"


@pytest.mark.parametrize("seed", range(12))
def test_cues_keep_the_rules_whatever_the_times_do(kind, seed):
    rng, clock, messages, said = random.Random(seed), 0.0, [], []
    shape = {"line_width": rng.choice([16, 42]), "lines": rng.choice([1, 2, 3])}
    for number in range(60):
        clock = max(0, clock + rng.choice([0, 0, 0, 0.2, 1, 5, -1, -30, 1000 * (number == 7)]))
        words = [
            f"{word[:8]}{len(said) + i}" for i, word in enumerate(speech(rng.choice([1, 1, 3, 9, 25]), rng.random()))
        ]
        pace = rng.choice([0, 0.1, 0.3, 0.3, 0.3, 2, 9, -0.1])
        messages.append(spoken(" ".join(words), clock, pace, speaker=rng.choice("AAB" if seed % 2 else "A")))
        said, clock = said + words, clock + pace * len(words)
    events, writer = fed(messages, details=True), make_writer(kind, Options(**shape))
    size = rng.choice([1, 5, len(events)])  # a live stream is written a few segments at a time
    cues = parsed(b"".join(writer(events[first : first + size]) for first in range(0, len(events), size)), kind)
    assert_well_timed(cues)
    assert all(len(lines) <= shape["lines"] and max(map(len, lines)) <= shape["line_width"] for _, _, lines in cues)
    shown = [word for _, _, lines in cues for line in lines for word in line.removeprefix("- ").split()]
    assert sorted(shown) == sorted(said) if seed % 2 else shown == said


def test_short_units_join_a_neighbour_or_are_held_into_the_silence(kind):
    cues = parsed(
        written([spoken("yeah i did", 1, 0.2), spoken("no", 10), spoken("absolutely unquestionably", 20)], kind), kind
    )
    assert cues == [(1, 1.834, ["yeah i did"]), (10, 10.834, ["no"]), (20, 21.471, ["absolutely unquestionably"])]


def test_the_reading_speed_is_an_option(kind):
    assert captions(spoken("good evening", 1)["words"], kind, reading_speed=6) == [(1, 3, ["good evening"])]


def test_crowded_cues_move_no_further_than_they_must(kind):
    words = [*spoken("[Music] [Laughter] [Applause]", 10, 0.1)["words"], *spoken("hello", 20)["words"]]
    assert [start for start, _, _ in captions(words, kind)] == [9.266, 10.1, 10.934, 20]


def test_one_stray_time_does_not_move_the_words_after_it(kind):
    message = spoken("we walked along the river", 1)
    message["words"][1] |= {"start": 500, "end": 501}
    [(start, end, _)] = captions(message["words"], kind)
    assert (start, end) == (1, 2.5)


def test_lines_do_not_end_on_words_that_lean_forward(kind):
    text = "we drove over to the old station at the end of the valley"
    [(_, _, lines)] = captions(spoken(text, 0, 0.35)["words"], kind)
    assert lines == ["we drove over to the old station", "at the end of the valley"]


def test_wide_characters_count_double(kind):
    cues = captions(spoken(" ".join(["今天下雨了"] * 12), 0, 0.5)["words"], kind)
    assert max(len(line) for _, _, lines in cues for line in lines) in (15, 20)  # whole words in 42 columns


def test_speakers_are_shown_and_two_who_overlap_share_a_cue():
    messages = [
        spoken("we could go on monday", 0, speaker="Ann <1>"),
        spoken("oh good", 0.5, speaker="Bo"),
        spoken("that suits me", 6, speaker="Ann <1>"),
    ]
    assert written(messages, "vtt").decode().split("\n\n")[1:] == [
        "00:00:00.000 --> 00:00:01.706\n<v Ann &lt;1&gt;>we could go on monday</v>\n<v Bo>oh good</v>",
        "00:00:06.000 --> 00:00:06.900\n<v Ann &lt;1&gt;>that suits me",
        "",
    ]
    assert parsed(written(messages, "srt"), "srt")[0][2] == ["- we could go on monday", "- oh good"]


def test_subrip_marks_each_change_of_speaker():
    messages = [spoken("hello there", 5 * turn, speaker=speaker) for turn, speaker in enumerate("ABBA")]
    assert [lines[0][0] for _, _, lines in parsed(written(messages, "srt"), "srt")] == ["-", "-", "h", "-"]


def test_the_channels_of_a_file_are_put_in_order_of_time(tmp_path):
    sides = [spoken(" ".join(speech(400, seed)), 0.15 * seed, 0.6, stream=name) for seed, name in enumerate("AB")]
    (path := tmp_path / "call.jsonl").write_text("\n".join(map(json.dumps, sides)))
    cues = webvtt.from_string(run("--output", "vtt", path).stdout.decode())
    assert cues[-1].end < "00:04:05"
    assert "<v A>" in cues[0].raw_text and "<v B>" in cues[0].raw_text


@pytest.mark.parametrize(("flags", "first"), [([], "so we left"), (["--keep-fillers"], "so %HESITATION we left")])
def test_fillers_are_left_out_and_tags_stand_alone(kind, flags, first):
    message = spoken("so %HESITATION we <unk> left [door slams] and walked home", 0, 0.5)
    cues = parsed(run("--output", kind, *flags, stdin=json.dumps(message)).stdout, kind)
    assert [lines for _, _, lines in cues] == [[first], ["[door slams]"], ["and walked home"]]


def test_live_cues_come_out_while_the_input_is_open():
    with LivePipe("--output", "srt") as pipe:
        pipe.write(json.dumps(spoken("good evening", 1, end_of_turn=True)) + "\n")
        assert [pipe.line() for _ in range(3)] == ["1", "00:00:01,000 --> 00:00:01,834", "good evening"]


@pytest.mark.parametrize("options", [{"line_width": 3}, {"lines": 0}, {"reading_speed": float("nan")}])
def test_a_shape_that_cannot_be_served_is_refused(options):
    with pytest.raises(OptionError):
        Segmenter(**options)


def test_words_without_times_are_refused_only_if_none_has_any(kind):
    assert [lines for _, _, lines in parsed(written(["hello\n\n", spoken("goodbye", 9)], kind), kind)] == [
        ["hello"],
        ["goodbye"],
    ]
    with pytest.raises(InputError, match="word times"):
        written(["hello"], kind)


def test_scraps_share_a_line(kind):
    assert [lines for _, _, lines in captions(spoken("Yeah. Right.", 0)["words"], kind)] == [["Yeah. Right."]]
