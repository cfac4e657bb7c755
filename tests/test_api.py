import asyncio
import itertools
import math
import subprocess
import sys
import time
from contextlib import aclosing

import msgpack
import pytest
from helpers import fed, pushed, speech, texts, words_of

import streamseg
from streamseg import InputError, OptionError, Segmenter, segment_stream


def test_split():
    assert streamseg.split("i called her but she was out") == ["i called her", "but she was out"]
    assert streamseg.split(" \n ") == []


def test_a_segments_fields():
    segmenter = Segmenter()
    segmenter.push("hello", start=1.0, end=1.4)
    segmenter.push(" there\n", start=1.4, end=2.1)
    [segment] = segmenter.end_turn()
    assert (segment.type, segment.text, segment.index, segment.first, segment.last) == (
        "segment",
        "hello there",
        0,
        0,
        1,
    )
    assert (segment.start, segment.end, segment.score, segment.reason) == (1.0, 2.1, 1.0, "turn_end")
    assert segmenter.end_turn() == []


def test_messages_in_any_wrapping():
    message = {"words": ["so", {"word": "i"}, "called her", " "]}
    forms = [
        message,
        '{"text": "so i called her"}',
        b"so i called her",
        msgpack.packb(message),
        "\ufeffso i called her",
    ]
    assert [texts(fed([form])) for form in forms] == [["so i called her"]] * len(forms)


def test_a_change_of_speaker_ends_the_turn():
    events = fed(
        [{"text": "tell me a", "speaker": "A"}, {"text": "big"}, {"text": "joke", "speaker": 2}], turn_ends=True
    )
    assert [event.type for event in events] == ["segment", "turn_end"] * 2
    assert [(event.text, event.speaker) for event in events[::2]] == [("tell me a big", "A"), ("joke", "2")]


def test_named_streams_stay_apart():
    events = fed(
        [
            {"stream": name, "text": word}
            for pair in ("tell open", "me the")
            for name, word in zip("ab", pair.split(), strict=True)
        ]
    )
    assert [(event.stream, event.text) for event in events] == [("a", "tell me"), ("b", "open the")]


def test_word_times_are_evidence():
    def score(pause):
        segmenter, clock = Segmenter(decisions=True), 0.0
        for word in ["we", "went", "home", "after", "that", "it", "rained"]:
            clock += pause if word == "after" else 0
            events = segmenter.push(word, clock, clock := clock + 0.3)
            if events and events[0].word == 2:
                return events[0].score
        return None

    assert score(2.0) > score(0.0) + 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"window": 5},
        {"window": 100},
        {"threshold": 2},
        {"threshold": math.nan},
        {"threshold": "0.5"},
        {"turn_timeout": None},
        {"line_width": "wide"},
        {"line_width": 10**400},
        {"max_words": 0},
        {"turn_timeout": -1},
        {"unit": "word"},
        {"format": "morse"},
        {"model": "paper", "window": 4},
        {"model": "paper", "eager": True},
        {"model": "paper", "punctuate": True},
        {"model": "paper", "unit": "sentence"},
    ],
)
def test_an_option_that_cannot_be_served_is_refused(options):
    with pytest.raises(OptionError):
        Segmenter(**options)


@pytest.mark.parametrize(
    "message",
    [
        {"text": 5},
        {"words": "abc"},
        {"words": ["fine", {"start": 1}]},
        {"words": [{"word": "a", "start": math.nan}]},
        {"text": "a", "final": "no"},
        {"text": "a", "stream": ["x"]},
        {"text": "x" * 5000},
        {"utterance": "hello"},
        '{"text": "cut sho',
        '["a", "b"]',
        'log: {"text": "a"}',
        '{"text": ' + "[" * 40 + "]" * 40 + "}",
        b"caf\xe9",
        b"\x81\xa4text",
        17,
    ],
)
def test_a_bad_message_costs_nothing_else(message):
    segmenter = Segmenter()
    segmenter.feed("tell me")
    with pytest.raises(InputError):
        segmenter.feed(message)
    assert texts(segmenter.feed("a joke") + segmenter.end_turn()) == ["tell me a joke"]


@pytest.mark.parametrize("arguments", [(None,), (b"a",), ("a", "soon"), ("a", math.inf), ("x" * 5000,)])
def test_a_bad_word_is_refused(arguments):
    with pytest.raises(InputError):
        Segmenter().push(*arguments)


@pytest.mark.parametrize(("method", "bad"), [("feed", {"text": 3}), ("push", "x" * 5000)], ids=["feed", "push"])
def test_bad_input_does_not_end_a_word_that_is_being_written(method, bad):
    segmenter = Segmenter()
    segmenter.write("hel")
    with pytest.raises(InputError):
        getattr(segmenter, method)(bad)
    segmenter.write("lo")
    getattr(segmenter, method)("there")
    assert words_of(segmenter.end_turn()) == ["hello", "there"]


def test_spans_pass_over_a_byte_order_mark_inside_unspaced_text():
    assert streamseg.spans("\u0e32\ufeff\u0e01") == [(0, 3)]


def test_models_are_shared():
    assert streamseg.load_model("en") is streamseg.load_model("en")


def test_running_needs_no_torch_and_help_no_numpy():
    script = (
        "import sys, streamseg.cli; assert 'numpy' not in sys.modules;"
        "import streamseg; streamseg.split('hello'); assert not {'torch', 'aiomqtt'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


async def spoken(words):
    for word in words:
        yield word


@pytest.mark.parametrize("source", [list, iter, spoken, " ".join, lambda words: [{"words": words}]])
async def test_segment_stream_takes_any_iterable(source):
    words = speech(300)
    assert [segment async for segment in segment_stream(source(words))] == pushed(words)


async def test_segment_stream_runs_the_timers_while_it_waits():
    async def stalls():
        yield "tell me a"
        await asyncio.Event().wait()

    def blocks():
        yield "tell me a"
        time.sleep(600)

    for source in (stalls(), blocks()):
        async with aclosing(segment_stream(source, turn_timeout=0.05)) as segments:
            assert (await anext(segments)).reason == "timeout"


async def test_a_slow_consumer_holds_the_source_up_and_is_no_silence():
    read = itertools.count()

    async def source():
        for word in speech(60):
            next(read)
            yield word

    segments = []
    async for segment in segment_stream(source(), turn_timeout=0.05):
        segments.append(segment)
        await asyncio.sleep(0.08)
        assert next(read) - len(segments) + 1 <= segment.last + 4
    assert segments == pushed(speech(60))


async def test_cancelling_closes_the_source_and_leaves_no_task():
    closed, before = asyncio.Event(), asyncio.all_tasks()

    async def source():
        try:
            yield "hello"
            await asyncio.Event().wait()
        finally:
            closed.set()

    task = asyncio.create_task(anext(segment_stream(source())))
    await asyncio.sleep(0.05)
    task.cancel()
    await asyncio.wait([task])
    assert closed.is_set()
    assert asyncio.all_tasks() == before


async def test_words_come_out_before_a_sources_error():
    def source():
        yield from speech(20)
        raise OSError("microphone unplugged")

    segments = []
    with pytest.raises(OSError, match="unplugged"):
        async for segment in segment_stream(source()):
            segments.append(segment)
    assert words_of(segments) == speech(20)
