"""No revision loses a word: finals correct what is out, and new speech is not taken for a revision."""

import json

import pytest
from helpers import corrected, fed, partial, run, speech, texts, words_of
from recognisers import Recogniser, missing_finals, play
from test_revisions import timed

from streamseg import Segmenter
from streamseg.engine import Engine
from streamseg.events import Update, Word
from streamseg.options import Options
from streamseg.output import make_writer
from streamseg.writing.spelling import letters

SAID = "so i called her and she said she was out but she would ring me back"


def corrections(events):
    return [event for event in events if event.type == "correction"]


def growing(text, at):
    words = text.split()
    script = [(at + 0.3 * size, partial(" ".join(words[:size]))) for size in range(1, len(words) + 1)]
    return [*script, (script[-1][0] + 0.3, {"text": text})]


@pytest.mark.parametrize("has_times", [False, True])
def test_every_final_of_a_badly_behaved_recogniser_stands_whole(has_times):
    expected = extra = 0
    for seed in range(20):
        session = Recogniser(seed, speech(1000, seed), has_times).run()
        options = [{}, {}, {"eager": True}, {"max_words": 5}][seed % 4]
        words = corrected(play(session.messages, **options))
        assert missing_finals(session.finals, words) == []
        sent = sum(map(len, session.finals + session.abandoned))
        assert len(words) >= 0.99 * sent
        expected, extra = expected + sent, extra + max(0, len(words) - sent)
    assert extra < 0.005 * expected


@pytest.mark.parametrize("has_times", [False, True])
def test_without_corrections_the_segments_alone_hold_every_final(has_times):
    session = Recogniser(0, speech(2000), has_times).run()
    events = play(session.messages, corrections=False)
    assert (corrections(events), missing_finals(session.finals, words_of(events))) == ([], [])


def test_a_correction_has_its_segments_place_and_the_finals_words():
    events = fed(
        [
            timed("i do want it and she said she was out", final=False),
            timed("i do not want it and she said she was out"),
        ]
    )
    segment, [correction] = events[0], corrections(events)
    assert (segment.text, correction.text, correction.minor) == ("i do want it", "i do not want it", False)
    assert (correction.start, correction.end) == (0, 1.45)
    for field in ("index", "first", "last", "score", "reason"):
        assert getattr(correction, field) == getattr(segment, field)


def test_only_the_segments_that_change_are_corrected():
    words = speech(400)
    final = [*words[:100], "zebra", *words[100:300], *words[301:]]
    events = fed([partial(" ".join(words)), {"words": final}])
    assert (len(corrections(events)), corrected(events)) == (2, final)


def test_a_segment_that_begins_with_final_words_keeps_them():
    events = fed(["so i", partial("cold her and she said she was out"), "called her and she said she was out"])
    assert [event.text for event in corrections(events)] == ["so i called her"]


def test_a_correction_is_punctuated_like_its_segment():
    segmenter = Segmenter(punctuate=True)
    segmenter.feed(partial("i cold her"), now=0)
    assert texts(segmenter.tick(7)) == ["I cold her."]
    assert [event.text for event in segmenter.feed("i have called her")] == ["I have called her."]


def test_a_final_corrects_the_speaker():
    events = fed([partial(SAID) | {"speaker": "A"}, {"text": SAID, "speaker": "B"}])
    assert {event.speaker for event in {event.index: event for event in events}.values()} == {"B"}
    assert (words_of(events), {event.minor for event in corrections(events)}) == (SAID.split(), {True})


@pytest.mark.parametrize(
    ("final", "lines"),
    [
        ("I have 25 chairs.", []),
        ("i have twenty-five chairs", []),
        ("i have 26 chairs", ["i have 26 chairs"]),
        ("i have twenty five shares", ["i have twenty five shares"]),
        ("", []),
    ],
)
def test_text_output_prints_a_segment_again_only_for_other_words(final, lines):
    events = play([(0, partial("i have twenty five chairs")), (7, {"text": final})])
    assert corrected(events) == final.split()
    assert make_writer("text", Options())(events).decode().splitlines() == ["i have twenty five chairs", *lines]


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("nineteen eighty four", "1984"),
        ("two thousand and five", "2005"),
        ("twenty twenty", "2020"),
        ("three hundred forty two thousand and six", "342,006"),
        ("three point oh five percent", "3.05%"),
        ("five dollars and twenty cents", "$5.20"),
        ("the twenty first", "the 21st"),
        ("ten o'clock", "10:00"),
        ("four four seven one", "4471"),
        ("two million", "2 million"),
    ],
)
def test_spellings_of_one_number(spoken, written):
    said, wrote, other = (letters(list(map(Word, text.split()))) for text in (spoken, written, "nine " + spoken))
    assert said == wrote != other


def test_words_that_a_final_leaves_out_are_taken_back_unless_they_return():
    script = [(0, partial(SAID)), (0.3, {"text": "so i called her"})]
    segmenter = Segmenter()
    events = [event for at, message in script for event in segmenter.feed(message, now=at)] + segmenter.tick(2)
    assert corrections(events) == []
    assert corrected(events + segmenter.tick(4)) == "so i called her".split()
    assert corrected(play([*script, (1, "good morning")])) == "so i called her good morning".split()
    returned = play([*script, (1, SAID[16:])])
    assert (corrections(returned), words_of(returned)) == ([], SAID.split())


def test_a_last_word_that_a_final_drops_is_taken_back_at_once():
    segmenter = Segmenter()
    events = segmenter.feed(partial("call my mum uh"), now=0) + segmenter.tick(7) + segmenter.feed("call my mum")
    assert corrected(events) == ["call", "my", "mum"]


def test_a_guess_with_no_final_stands_as_its_last_partial():
    last = SAID.replace("called", "never called") + " tonight"
    assert corrected(fed([partial(SAID), partial(last)])) == last.split()


def test_a_partial_that_slides_along_keeps_the_words_that_it_leaves_behind():
    words = [f"{word}{number}" for number, word in enumerate(speech(120))]
    assert corrected(fed([partial(" ".join(words[max(0, stop - 30) : stop])) for stop in range(5, 121, 5)])) == words


def test_times_show_that_the_opening_of_a_guess_lost_its_own_final():
    assert corrected(fed([timed(SAID, 10, final=False), timed(SAID[16:] + " tonight", 11.2)])) == [
        *SAID.split(),
        "tonight",
    ]


@pytest.mark.parametrize("wait", [0, 2, 5, 12, 300])
def test_a_like_command_after_a_lost_final_is_new_speech(wait):
    events = play([(0, partial("turn on the kitchen light")), *growing("turn off the bedroom light", wait)])
    assert words_of(events) == corrected(events) == "turn on the kitchen light turn off the bedroom light".split()


@pytest.mark.parametrize("wait", [2, 8, 300])
def test_the_same_sentence_said_again_after_a_pause_is_new_speech(wait):
    events = play([(0, partial("can you hear me")), *growing("can you hear me", wait)])
    assert words_of(events) == 2 * "can you hear me".split()


@pytest.mark.parametrize(
    ("wait", "message", "times_said"),
    [
        (3, partial("see you"), 1),
        (5, partial("see you"), 2),
        (9, partial("see you soon"), 1),
        (11, partial("see you soon"), 2),
        (11, partial("see you soon then"), 1),
        (29, {"text": "see you soon"}, 1),
        (31, {"text": "see you soon"}, 2),
        (3, {"text": "see"}, 1),
        (5, {"text": "see"}, 2),
    ],
)
def test_the_longer_the_wait_the_less_counts_as_a_revision(wait, message, times_said):
    assert words_of(play([(0, partial("see you soon")), (wait, message)])).count("see") == times_said


def test_a_guess_that_is_repeated_does_not_grow_old():
    script = [(float(at), partial("see you soon")) for at in range(0, 100, 2)]
    assert words_of(play([*script, (101, "see you soon")])) == ["see", "you", "soon"]


@pytest.mark.parametrize(("wait", "words"), [(1, "they left"), (3, "hay loft they left")])
def test_a_few_words_may_be_replaced_wholesale_but_only_promptly(wait, words):
    assert corrected(play([(0, partial("hay loft")), (wait, "they left")])) == words.split()


@pytest.mark.parametrize(("start", "kept"), [(0, True), (20, False)])
def test_a_text_that_starts_when_the_guess_did_revises_it_unless_the_clock_is_young(start, kept):
    events = fed(
        [timed("wreck a nice beach today", start, final=False), timed("recognise speech to date", start + 0.1)]
    )
    assert corrected(events) == "wreck a nice beach today".split() * kept + "recognise speech to date".split()


@pytest.mark.parametrize("start", [0, 40])
def test_the_same_words_at_other_times_are_new_speech(start):
    assert corrected(fed([timed(SAID, 20, final=False), timed(SAID, start)])) == 2 * SAID.split()


@pytest.mark.parametrize(("scrap", "added"), [("yes", ["yes"]), ("so i", []), ("", [])])
def test_a_scrap_that_is_still_undecided_at_the_end_comes_out_unless_it_repeats_the_guess(scrap, added):
    assert corrected(fed([partial(SAID), partial(scrap)])) == SAID.split() + added


def test_an_empty_final_after_a_scrap_withdraws_only_the_scrap():
    assert corrected(fed([partial(SAID), partial("hm"), {"text": ""}])) == SAID.split()


@pytest.mark.parametrize(("index", "kept"), [(7, False), (8, True)])
def test_the_recognisers_own_numbering_says_whether_a_final_disowns_a_partial(index, kept):
    def result(text, start, index, final):
        times = [[word["word"], word["start"], word["end"]] for word in timed(text, start)["words"]]
        return {"result_index": index, "results": [{"final": final, "alternatives": [{"timestamps": times}]}]}

    events = fed([result("we get out voted", 20, 7, False), result("it never works", 22, index, True)])
    assert corrected(events) == "we get out voted".split() * kept + "it never works".split()


def test_a_final_repeated_with_its_times_is_one_final():
    final, untimed = timed("the shop is shut", 1), {"text": "the shop is shut"}
    assert len(words_of(play([(0, final), (1, {"text": "", "final": False}), (2, final)]))) == 4
    assert len(words_of(play([(0, final), (60, final)]))) == 8
    assert len(words_of(fed([final, final | {"final": False}, final]))) == 8
    assert len(words_of(fed([untimed, untimed]))) == 8
    assert len(words_of(fed(2 * [{"words": [{"word": "no", "start": 0, "end": 0}]}]))) == 2


def test_without_corrections_a_partial_outwaits_the_turn_but_not_for_ever():
    segmenter = Segmenter(corrections=False, turn_ends=True)
    assert segmenter.feed(partial("i cold her") | {"end_of_turn": True}, now=0) + segmenter.tick(20) == []
    assert [event.type for event in segmenter.feed("i called her")] == ["segment", "turn_end"]
    segmenter.feed(partial("hello"), now=100)
    assert (segmenter.tick(129), texts(segmenter.tick(131))) == ([], ["hello"])


def test_a_flushed_guess_is_forgotten():
    segmenter = Segmenter()
    segmenter.feed(partial("my secret"), now=0)
    engine = segmenter._engine
    segmenter.tick(7)
    assert b"secret" in bytes(engine.save(engine.source()))
    segmenter.tick(31)
    assert b"secret" not in bytes(engine.save(engine.source()))


def test_a_file_waits_for_finals_and_a_pipe_is_corrected(tmp_path):
    messages = [partial("i do want it and she said she was out"), {"text": "i do not want it and she said she was out"}]
    (path := tmp_path / "call.jsonl").write_text("\n".join(map(json.dumps, messages)))
    assert run(path).lines == ["i do not want it", "and she said she was out"]
    assert run(stdin=path.read_text()).lines == ["i do want it", "i do not want it", "and she said she was out"]


def sent(script, **options):
    """The corrected text for updates that no native message can express."""
    engine = Engine(Segmenter(**options)._engine.settings)
    for now, update in script:
        engine.update(engine.source(), [update], now)
    engine.end_every_turn(now)
    return " ".join(corrected(engine.drain()))


def said(text, start=None, final=True, name=None, pace=0.3, rough=False):
    times = [(None, None) if start is None else (start + pace * i, start + pace * (i + 1)) for i in range(99)]
    words = [Word(word, *span, rough=rough) for word, span in zip(text.split(), times, strict=False)]
    return Update(words, final, utterance=name)


GUESS = "we drove over to the old station"


@pytest.mark.parametrize(
    ("first", "wait", "second", "is_new"),
    [
        (said(GUESS, None, False, "a"), 0, said(GUESS, None, False, "b"), True),
        (said(GUESS, None, False, "a"), 0, said(GUESS), False),
        (said(GUESS, None, False), 0, said(GUESS, None, True, "b"), False),
        (said(GUESS, 1, False, "a"), 0, said("it is raining here", 9, True, "a"), False),
        (said(GUESS, 20, False, "a"), 60, said("it is raining here", 21, True, "a"), False),
        (said(GUESS, 1, False, "a"), 0, said("it is raining here", 1, True, "a"), True),
        (said(GUESS, 20, False, "a"), 0, said("it is raining here", None, True, "a"), True),
        (said(GUESS, None, False, "a"), 0, said("it is raining here", 20, True, "a"), True),
        (said(GUESS, None, False), 31, said(GUESS), True),
        (said(GUESS, 20, False), 0, said("it is raining here", 21), True),
        (said(GUESS, 20, False), 0, said(GUESS, 22.1), True),
        (said(GUESS, 0, False, pace=0), 0, said(GUESS, 0, pace=0), False),
        (said("hay loft", 1, False), 3, said("they left", 1), False),
        (said("hay loft", 1, False, pace=1), 3, said("they left", 2), True),
        (said("hay loft", 1, False), 3, said("they left"), True),
        (said("hay loft", None, False), 3, said("they left", 1), True),
        (said("see you soon", None, False), 11, said("so you soon then", None, False), True),
        (said("yes", None, False), 11, said("yes sir", None, False), True),
        (said("no no no no", None, False), 3, said("it it it it", None, False), True),
        (said(GUESS, None, False), 0, said("we drove home", None, True), False),
    ],
)
def test_the_signs_of_new_speech(first, wait, second, is_new):
    old, new = (" ".join(word.text for word in update.words) for update in (first, second))
    assert sent([(0, first), (wait, second)]) == (f"{old} {new}" if is_new else new)


@pytest.mark.parametrize(
    ("guess", "final", "kept"),
    [
        ({"start": 10}, {"start": 11.2}, True),
        ({"start": 10}, {"start": 10}, False),
        ({"start": 10, "rough": True}, {"start": 11.2}, False),
        ({"start": 10}, {}, False),
        ({}, {"start": 11.2}, False),
        ({"start": 10, "name": "a"}, {"start": 11.2, "name": "a"}, False),
    ],
)
def test_a_final_drops_the_opening_of_its_guess_unless_exact_times_speak_for_it(guess, final, kept):
    assert sent([(0, said(SAID, final=False, **guess)), (0, said(SAID[16:], **final))]) == (SAID if kept else SAID[16:])


def test_words_that_a_partial_puts_in_front_wait_for_the_final():
    events = fed([partial(SAID[:30]), partial(f"{GUESS} {SAID}"), partial(f"{GUESS} {SAID} now"), f"{SAID} now"])
    assert (words_of(events), corrections(events)) == ([*SAID.split(), "now"], [])


def test_partials_that_go_on_after_a_change_to_emitted_words_repeat_nothing():
    changed = SAID.replace("called", "have just called").split()
    events = fed([partial(SAID[:40]), *(partial(" ".join(changed[:size])) for size in range(12, len(changed) + 1))])
    assert (words_of(events), corrected(events)) == (SAID.split(), changed)


def test_a_guess_that_grows_slowly_does_not_grow_old():
    words = speech(30)
    script = [(3.0 * size, partial(" ".join(words[:size]))) for size in range(4, 30)]
    assert words_of(play([*script, (91, {"words": words})])) == words


def test_left_over_words_return_under_a_new_name():
    script = [
        (0, said(SAID, None, False, "a")),
        (0, said(SAID[:15], None, True, "a")),
        (0, said(SAID[16:], None, True, "b")),
    ]
    engine = Engine(Segmenter()._engine.settings)
    engine.update(engine.source(), [update for _, update in script], 0)
    assert corrections(engine.drain()) == []


@pytest.mark.parametrize(("final", "at_once"), [("", True), ("we drove", False), ("we drove over to the", True)])
def test_after_the_speaker_has_stopped_only_a_long_remainder_is_awaited(final, at_once):
    segmenter = Segmenter()
    segmenter.feed(partial(GUESS), now=0)
    segmenter.feed(partial(GUESS) | {"end_of_turn": True}, now=1)
    assert bool(corrections(segmenter.feed({"text": final}, now=2))) == at_once
    assert segmenter._engine.source().at_rest == at_once


def test_a_guess_that_shrank_and_was_closed_leaves_nothing_behind():
    other = "the meeting has moved to friday and it starts at ten"
    events = play(
        [(0, partial(SAID)), (0.3, partial(SAID[:24])), (9, partial(other)), (9.3, other.replace("has", "had"))]
    )
    assert corrected(events) == SAID.split()[:10] + other.replace("has", "had").split()


def test_a_scrap_counts_as_speech_and_is_forgotten_once_flushed():
    events = play([(0, partial("i will call you back tomorrow")), (1, partial("i")), (60, "hello")])
    assert [(event.text, event.reason) for event in events] == [
        ("i will call you back tomorrow", "timeout"),
        ("hello", "turn_end"),
    ]


@pytest.mark.parametrize(("final", "times_said"), [(False, 1), (True, 2)])
def test_only_a_turn_that_ends_on_a_partial_can_still_take_its_final(final, times_said):
    events = fed([partial("see you soon"), {"end_of_turn": True, "final": final}, "see you soon"], turn_ends=True)
    assert words_of(events).count("see") == times_said == [event.type for event in events].count("turn_end")


def test_a_pushed_word_is_a_final():
    segmenter = Segmenter()
    assert words_of(segmenter.feed(partial("hell")) + segmenter.push("hello") + segmenter.end_turn()) == ["hello"]


def test_another_speaker_long_after_is_new_speech():
    script = [(0, partial(GUESS) | {"speaker": "A"}), (20, partial(GUESS) | {"speaker": "B"})]
    assert [(event.text, event.speaker) for event in play(script)] == [(GUESS, "A"), (GUESS, "B")]


@pytest.mark.parametrize("guess", ["", "with", "with my"])
def test_a_late_fragment_joins_the_last_final_word_while_that_is_open(guess):
    script = [said("see you at the week"), said(guess, final=False), Update(said(guess).words, attach="end")]
    assert sent([(0, update) for update in script]) == f"see you at the weekend {guess}".strip()


def test_a_fragment_after_a_word_that_cannot_be_read_again_stands_alone():
    segmenter = Segmenter()
    segmenter.push("week")
    segmenter._engine.update(segmenter._engine.source(), [Update(attach="end")], 0)
    assert words_of(segmenter.end_turn()) == ["week", "end"]


def test_a_revision_by_another_speaker_ends_the_turn_before_it():
    messages = [
        {"text": "tell me a", "speaker": "A"},
        partial("big joke please"),
        {"text": "big joke please", "speaker": "B"},
    ]
    assert [(event.text, event.speaker) for event in fed(messages)] == [("tell me a", "A"), ("big joke please", "B")]


@pytest.mark.parametrize(("speakers", "turns"), [("AAB-", [2, 2]), ("-AAB", [3, 1]), ("A--A", [4])])
def test_each_change_of_speaker_within_a_final_ends_a_turn(speakers, turns):
    words = [{"word": "the", "speaker": name.strip("-") or None} for name in speakers]
    assert [len(text.split()) for text in texts(fed([{"words": words}], threshold=1.0))] == turns


def test_new_speech_ends_the_turn_of_the_guess_that_it_closes():
    events = play([(0, partial("i would like to book a")), (5, "table for two")], turn_ends=True, threshold=1.0)
    assert texts(events) == ["i would like to book a", "table for two"]


def test_a_final_releases_the_cut_that_its_partial_held_back():
    segmenter, text = Segmenter(), "I will call you tomorrow."
    assert (segmenter.feed(partial(text)), texts(segmenter.feed(text))) == ([], [text])


def test_with_details_only_a_partial_without_times_waits():
    assert (
        Segmenter(details=True).feed(partial(SAID)),
        bool(Segmenter(details=True).feed(timed(SAID, final=False))),
    ) == ([], True)


def test_estimated_times_do_not_make_a_final_a_repeat():
    assert sent(2 * [(0, said("thank you", 1, rough=True))]) == "thank you thank you"
    assert sent(2 * [(100, said("thank you", 1))]) == "thank you"


def test_a_final_that_changes_only_times_sends_no_correction():
    assert corrections(fed([timed(SAID, 1, final=False), timed(SAID, 1.05)])) == []


def test_a_final_corrects_the_speaker_word_by_word():
    final = {"words": [{"word": word, "speaker": "B"} for word in SAID.split()]}
    assert {event.speaker for event in corrections(fed([partial(SAID), final]))} == {"B"}


def test_a_filler_that_a_final_makes_a_word_comes_out_as_a_segment():
    events = play([(0, timed("uh", 20, final=False)), (7, timed("a", 20))], drop_fillers=True)
    assert [(event.type, event.index, event.text) for event in events] == [("segment", 0, "a")]


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({}, timed("the shop is shut", 1), timed("the shop is shut", 1)),
        ({}, {"words": [{"word": "hello", "speaker": "A"}]}, partial(SAID)),
        ({"corrections": False}, partial("i cold her") | {"end_of_turn": True}, {"text": "i called her"}),
        ({"interim": True}, partial("i called"), partial("i called")),
        ({"finals_only": True}, partial("i called"), {}),
    ],
)
def test_what_a_stream_has_noted_survives_a_snapshot(options, before, after):
    engine, restored = (Engine(Segmenter(**options)._engine.settings) for _ in range(2))
    engine.feed(before, 0.0)
    engine.drain()
    restored.restore(engine.save(engine.source()), 0.0)
    for each in (engine, restored):
        each.feed(after, 0.0)
    assert (restored.drain(), restored.source().deadline) == (engine.drain(), engine.source().deadline)
