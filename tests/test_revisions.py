import json

import pytest
from helpers import corrected, fed, partial, shared, speech, texts, words_of

from streamseg import Segmenter
from streamseg.engine import Engine
from streamseg.events import Update, Word


def timed(text, start=0.0, **keys):
    words = [
        {"word": word, "start": start + 0.3 * i, "end": start + 0.3 * i + 0.25} for i, word in enumerate(text.split())
    ]
    return {"words": words, **keys}


def test_growing_partials_give_each_word_once():
    assert words_of(fed([partial("hi"), partial("hi i"), partial("hi i am"), {"text": "hi i am"}])) == ["hi", "i", "am"]


def test_a_final_replaces_its_partials():
    assert texts(fed([partial("Hell"), partial("Hello word"), {"text": "Hello world"}])) == ["Hello world"]


def test_real_repetitions_survive():
    assert words_of(fed([partial("yes"), {"text": "yes"}, partial("yes"), {"text": "yes yes"}])) == ["yes"] * 3


@pytest.mark.parametrize("finals_only", [False, True])
@pytest.mark.parametrize("ending", [[], [{"end_of_turn": True}], [{"text": "", "speaker": "B"}]])
def test_words_that_were_only_ever_partial_come_out(finals_only, ending):
    messages = [partial("see you at noon") | {"speaker": "A"}, *ending]
    assert texts(fed(messages, finals_only=finals_only)) == ["see you at noon"]


def test_an_empty_final_withdraws_the_partial():
    assert texts(fed([partial("hm"), {"text": ""}, {"text": "hello"}])) == ["hello"]


def test_a_long_partial_keeps_segments_coming():
    words, segmenter = speech(200), Segmenter(threshold=1.0, max_words=20)
    early = [event for size in range(1, 201) for event in segmenter.feed(partial(" ".join(words[:size])))]
    assert len(words_of(early)) >= 200 - 23
    assert max(len(text.split()) for text in texts(early)) <= 20
    assert words_of(early + segmenter.end_turn()) == words


def test_finals_only_waits():
    segmenter = Segmenter(finals_only=True)
    assert segmenter.feed(partial(" ".join(speech(50)))) == []
    assert segmenter.feed({"words": speech(50)})


def test_a_rewind_sends_decisions_again():
    segmenter = Segmenter(decisions=True, threshold=1.0)
    assert [event.word for event in segmenter.feed(partial("we need for chairs because"))] == [0, 1]
    assert [event.word for event in segmenter.feed(partial("we need for chairs today"))] == [1]


@pytest.mark.parametrize(
    ("flushed", "final", "rest"),
    [
        ("call my mum", "call my mum", ""),
        ("call my mum", "Call my mum, please.", "please."),
        ("please call bob", "please call alexander", ""),
        ("i uh called her", "i called her a lot", "a lot"),
        ("i called her", "i have called her twice", "twice"),
        ("take it upstairs", "take it up stairs now", "now"),
        ("take it up stairs", "take it upstairs now", "now"),
        ("i have twenty five", "I have 25 chairs", "chairs"),
        ("hell", "hello there", "there"),
        ("no no", "no no no", "no"),
        ("hello there", "what time is it", "what time is it"),
    ],
)
def test_a_final_after_the_timeout_adds_only_what_is_new(flushed, final, rest):
    segmenter = Segmenter()
    segmenter.feed(partial(flushed), now=0)
    segmenter.tick(0)
    early = segmenter.tick(10)
    late = segmenter.feed({"text": final}) + segmenter.end_turn()
    assert (words_of(early), words_of(late)) == (flushed.split(), rest.split())
    assert " ".join(corrected(early + late)).endswith(final)


@pytest.mark.parametrize("start", [0.0, 50.0])
def test_times_tell_the_same_words_said_again_from_their_final(start):
    segmenter = Segmenter()
    segmenter.feed(timed("yes please", final=False), now=0)
    segmenter.tick(0)
    segmenter.tick(10)
    assert words_of(segmenter.feed(timed("yes please", start)) + segmenter.end_turn()) == (
        ["yes", "please"] if start else []
    )


@pytest.mark.parametrize("make", [timed, lambda text, start=0, **keys: {"text": text, **keys}])
def test_words_that_a_short_final_leaves_out_return_once(make):
    said = "so i called her and she said that she was out"
    messages = [make(said, final=False), make("so i"), make(said[5:], 0.6, final=False), make(said[5:], 0.6)]
    assert words_of(fed(messages, max_words=2)) == said.split()


def test_a_partial_that_shrinks_and_grows_again_repeats_nothing():
    said = " ".join(speech(30))
    assert words_of(fed([partial(said), partial(said.split()[0]), partial(""), {"text": said}])) == said.split()


@pytest.mark.parametrize("silence", [4, 100])
@pytest.mark.parametrize(
    "messages",
    [
        [partial("yes please"), {"text": ""}, {"text": "yes please"}],
        [timed("yes please", final=False), timed("yes please", 30)],
    ],
    ids=["withdrawn", "clearly later"],
)
def test_new_speech_is_not_taken_for_emitted_words(messages, silence):
    segmenter = Segmenter()
    events = segmenter.feed(messages[0], now=0) + segmenter.tick(silence)
    assert words_of(events) == ["yes", "please"]
    events = [event for message in messages[1:] for event in segmenter.feed(message)] + segmenter.end_turn()
    assert words_of(events) == ["yes", "please"]


def test_a_restarted_clock_loses_nothing():
    said = " ".join(speech(30))
    assert words_of(fed([timed(said, 500, final=False), timed(said, 500), timed(said, 0)])) == 2 * said.split()


def test_a_real_recognisers_revisions():
    messages = [json.loads(line) for line in shared("asr/pocketsphinx.jsonl").read_text().splitlines()]
    finals = " ".join(message["text"] for message in messages if "text" in message).split()
    assert words_of(fed(messages, finals_only=True)) == finals
    assert words_of(fed(messages))[-12:] == finals[-12:]


def test_partials_wait_for_their_speaker_once_finals_have_named_one():
    def final(text, speaker):
        return {"words": [{"word": word, "speaker": speaker} for word in text.split()]}

    said = " ".join(speech(30))
    segments = fed([final("hello there", "A"), partial(said), final(said, "B")])
    assert words_of([segment for segment in segments if segment.speaker == "B"]) == said.split()


def test_times_tell_a_new_word_from_one_that_replaces_an_emitted_word():
    segmenter = Segmenter()
    segmenter.feed(timed("please call bob", final=False), now=0)
    segmenter.tick(7)
    final = {"words": timed("please call")["words"] + timed("now", 1.2)["words"]}
    assert words_of(segmenter.feed(final) + segmenter.end_turn()) == ["now"]


def test_only_a_close_match_is_taken_for_the_words_that_a_final_left_out():
    messages = [partial("so i called her and she said that she was out"), {"text": "so i called"}, "him and she left"]
    assert words_of(fed(messages, max_words=1))[-4:] == ["him", "and", "she", "left"]


def test_a_fragment_that_comes_after_its_word_is_out_is_kept():
    engine = Engine(Segmenter()._engine.settings)
    engine.update(engine.source(), [Update([Word("week")], end_of_turn=True), Update(attach="end")], 0.0)
    engine.end_every_turn(0.0)
    assert words_of(engine.drain()) == ["week", "end"]


def test_a_change_of_speaker_inside_a_partial_waits_for_the_final():
    def said(speakers, **keys):
        return {"words": [{"word": w, "speaker": s} for w, s in zip(speech(12), speakers, strict=True)], **keys}

    events = fed([said("AABBBBBBBBBB", final=False), said("A" * 12)], turn_ends=True)
    assert [event.type for event in events].count("turn_end") == 1
    assert {event.speaker for event in events if event.type != "turn_end"} == {"A"}
