import time

import pytest
from helpers import fed, partial, speech, texts

from streamseg import Segmenter
from streamseg.engine import Engine


def play(script, end, **options):
    """Feeds (time, message) pairs on a simulated clock, and returns (time, event) pairs."""
    segmenter, script, events = Segmenter(**options), dict(script), []
    for step in range(round(end * 10) + 1):
        now = step / 10
        events += [(now, event) for event in segmenter.tick(now)]
        if now in script:
            events += [(now, event) for event in segmenter.feed(script[now], now=now)]
    return events


def test_a_finished_clause_comes_out_after_a_short_silence():
    [(at, segment), (ended, turn_end)] = play({0: "i will call you back tomorrow"}, 8, turn_ends=True)
    assert (segment.text, segment.reason) == ("i will call you back tomorrow", "silence")
    assert at <= 0.7
    assert (ended, turn_end.type, turn_end.last) == (6, "turn_end", 5)


def test_an_unfinished_clause_waits_through_a_pause():
    assert [segment.text for _, segment in play({0: "tell me a", 1.4: "joke"}, 8)] == ["tell me a joke"]


def test_an_unfinished_clause_waits_for_the_turn_timeout():
    [(at, segment)] = play({0: "i would like to", 2: "book a"}, 15, turn_timeout=10)
    assert (at, segment.text, segment.reason) == (12, "i would like to book a", "timeout")


def test_silence_cuts_before_a_dangling_word_and_leaves_it_open():
    events = play({0: "we had a really good time and the", 2: "food was great"}, 4)
    assert [segment.text for _, segment in events] == ["we had a really good time", "and the food was great"]
    assert events[0][0] <= 0.7


def test_a_timeout_of_zero_turns_every_timer_off():
    assert play({0: "i will call you back tomorrow"}, 30, turn_timeout=0) == []


def test_repeated_and_empty_messages_do_not_hold_the_timers_off():
    script = {step / 2: partial("i would like to") for step in range(20)}
    assert [at for at, _ in play(script, 10)] == [6]
    assert [at for at, _ in play({0: "tell me a"} | {float(step): {"text": ""} for step in range(1, 9)}, 10)] == [6]


def test_partials_hold_the_timers_off_under_finals_only():
    words = speech(10)
    script = {float(size): partial(" ".join(words[:size])) for size in range(1, 11)}
    assert {at for at, _ in play(script, 20, finals_only=True)} == {16}


def test_an_open_partial_waits_longer_than_the_streams_usual_gap():
    script = {0: partial("i will call you back"), 2.0: partial("i will call you back tomorrow")}
    [(at, segment)] = play(script, 6, turn_timeout=30)
    assert segment.text == "i will call you back tomorrow"
    assert at > 4


@pytest.mark.parametrize("timed", [False, True])
def test_bursts_are_not_taken_for_silences(timed):
    words = speech(210)
    entries = (
        [{"word": word, "start": 0.4 * i, "end": 0.4 * i + 0.38} for i, word in enumerate(words)] if timed else words
    )
    script = {round(0.4 * first, 1): {"words": entries[first : first + 7]} for first in range(0, 210, 7)}
    live = {segment.last for _, segment in play(script, 95)}
    assert len(live - {segment.last for segment in fed(script.values())}) <= 1


@pytest.mark.parametrize("clock", [time.monotonic, time.time, lambda: 0.0])
def test_tick_takes_any_clock(clock):
    segmenter = Segmenter()
    segmenter.feed("tell me a")
    now = clock()
    assert segmenter.tick(now) == []
    assert texts(segmenter.tick(now + 7)) == ["tell me a"]


def test_the_paper_model_has_only_the_long_timer():
    assert [at for at, _ in play({0: "see you tomorrow"}, 8, model="paper")] == [6]


def test_eager_cuts_before_the_lookahead_is_in():
    def waits(**options):
        segmenter = Segmenter(**options)
        return [index - event.last for index, word in enumerate(speech(200)) for event in segmenter.push(word)]

    assert set(waits()) == {3}
    assert sum(eager := waits(eager=True)) / len(eager) < 2


def test_a_short_silence_needs_more_than_the_usual_threshold():
    engine = Segmenter(eager=True)._engine
    bars = [engine.settings.silence_bar(seconds) for seconds in (0.6, 0.9, 1.2)]
    assert bars[0] > bars[1] > bars[2] >= engine.settings.thresholds.usual


def test_the_less_finished_the_words_the_longer_the_silence_that_cuts_them():
    words = speech(120)
    cuts = [play({0: " ".join(words[stop - 8 : stop])}, 3) for stop in range(8, 120)]
    waits = {at for events in cuts for at, segment in events if segment.last == 7}
    assert len(waits) > 3
    assert 0.6 <= min(waits) < max(waits) <= 2.5


def test_words_held_back_mean_that_there_was_no_silence():
    script = {0: "i will call you back tomorrow", 0.1: partial("morning if")}
    assert play(script, 5.9, finals_only=True) == []


def test_pace_and_speaker_survive_a_snapshot():
    settings = Segmenter()._engine.settings
    engine, restored = Engine(settings), Engine(settings)
    engine.feed(partial("i will") | {"speaker": "A"}, 0.0)
    engine.feed(partial("i will call you"), 3.5)
    restored.restore(engine.save(engine.source()), 3.5)
    assert restored.source().deadline == engine.source().deadline > 3.5 + 3.5
    restored.end_every_turn(4.0)
    assert [(segment.text, segment.speaker) for segment in restored.drain()] == [("i will call you", "A")]


def test_a_final_that_changes_no_word_still_restarts_the_timers():
    assert [at for at, _ in play({0: partial("tell me a"), 2: "tell me a"}, 10)] == [8]


@pytest.mark.parametrize("first", [100.0, 0.0])
def test_pushed_words_whose_times_show_no_pause_are_a_burst(first):
    segmenter = Segmenter()
    segmenter.push("we", 0.0, 0.3, now=first)
    segmenter.push("left", 0.3, 0.6, now=first + 2)
    assert segmenter.deadline > first + 2 + 2


def timed_phrase(text, start):
    return {
        "words": [
            {"word": w, "start": start + 0.3 * i, "end": start + 0.3 * (i + 1)} for i, w in enumerate(text.split())
        ]
    }


@pytest.mark.parametrize(
    ("script", "bursty"),
    [
        ({0: timed_phrase("we went", 0), 2: timed_phrase("to the", 0.6)}, True),
        ({0: timed_phrase("we went", 0), 2: timed_phrase("to the", 2)}, False),
        ({0: timed_phrase("we went", 0), 1: timed_phrase("extraordinarily", 0.6)}, False),
        (
            {0: timed_phrase("we", 0), 2: timed_phrase("went", 0.3), 4: timed_phrase("to", 4), 6: timed_phrase("a", 6)},
            False,
        ),
        ({0: "we went to", 2: "the end of the", 4: "road and saw a"}, True),
        ({0: "we went to", 2: "the", 4: "end of"}, False),
        ({0: "i will call you tomorrow", 2: "i hope that you are well", 4: "i would like to"}, False),
    ],
)
def test_which_silences_show_that_a_recogniser_sends_in_bursts(script, bursty):
    segmenter = Segmenter()
    for now, message in script.items():
        segmenter.feed(message, now=now)
    assert (segmenter._engine.source().deadline > now + 1) == bursty


def test_time_in_which_nothing_could_arrive_does_not_age_a_guess():
    engine = Engine(Segmenter()._engine.settings)
    engine.feed(partial("see you soon"), 0.0)
    engine.postpone_timers(100, 100.2)
    assert engine.deadline > 100.5
    engine.feed({"text": "see you soon", "end_of_turn": True}, 101.0)
    assert texts(engine.drain()) == ["see you soon"]


def test_a_cut_by_a_timer_changes_the_open_words():
    events = [event for _, event in play({0: "i will call you back tomorrow"}, 3, interim=True)]
    assert [(event.type, bool(event.text)) for event in events] == [("open", True), ("segment", True), ("open", False)]
