"""What a voice agent or a live translator asks of a Segmenter."""

import pickle
import random

import pytest
from helpers import DATA, corrected, fed, partial, pushed, speech, texts, words_of
from recognisers import Recogniser, missing_finals, play

from streamseg import InputError, OptionError, Segmenter, load_model, spans, split

SPACES = [" "] * 30 + ["  ", "\t", "\n", "\r\n", "\n\n", "\r\n\r\n", "\r\r", " \n \n ", "\u00a0", "\ufeff "]


def untidy_text(rng, count=120):
    words = [
        rng.choice(["{laughs}", "Größe.", "um,", word, word, *20 * [word]]) for word in speech(count, rng.random())
    ]
    return rng.choice(["", "\ufeff", "\n"]) + "".join(word + rng.choice(SPACES) for word in words)[: -rng.randint(1, 2)]


@pytest.mark.parametrize("seed", range(30))
def test_any_cutting_into_fragments_gives_the_segments_of_split(seed):
    rng = random.Random(seed)
    text, options = untidy_text(rng), {name: rng.random() < 0.3 for name in ("punctuate", "turn_per_line", "eager")}
    cuts = sorted(rng.choices(range(len(text)), k=rng.choice([3, 100, 2000])))
    segmenter, events = Segmenter(**options), []
    for first, stop in zip([0, *cuts], [*cuts, None], strict=True):
        events += segmenter.write(text[first:stop])
        assert segmenter.finished >= 0  # asking changes nothing
    assert texts(events + segmenter.end_turn()) == split(text, **options)


@pytest.mark.parametrize("seed", range(10))
def test_spans_point_at_the_segments(seed):
    text = untidy_text(random.Random(seed))
    assert [" ".join(text[start:end].replace("\ufeff", "").split()) for start, end in spans(text)] == split(text)
    assert len(spans(text, punctuate=True, drop_fillers=True)) == len(split(text, punctuate=True, drop_fillers=True))


def test_spans_are_offsets():
    assert spans("\ufeff i called  her\nbut she was out ") == [(2, 15), (16, 31)]


def test_an_unfinished_word_waits_for_its_rest_until_the_timeout():
    segmenter = Segmenter()
    assert segmenter.write("i will call you back tomor", now=0) + segmenter.tick(5) == []
    assert segmenter.write("row", now=5) + segmenter.tick(10.9) == []
    assert (segmenter.deadline, texts(segmenter.tick(11))) == (11, ["i will call you back tomorrow"])


def test_push_and_feed_end_an_unfinished_word():
    segmenter = Segmenter()
    events = segmenter.write("tell") + segmenter.push("me") + segmenter.write("a") + segmenter.feed("joke")
    assert texts(events + segmenter.end_turn()) == ["tell me a joke"]


@pytest.mark.parametrize("fragment", [b"e", "x" * 5000])
def test_a_bad_fragment_costs_nothing_else(fragment):
    segmenter = Segmenter()
    segmenter.write("tell m")
    with pytest.raises(InputError):
        segmenter.write(fragment)
    assert texts(segmenter.write("e") + segmenter.end_turn()) == ["tell me"]


@pytest.mark.parametrize("options", [{}, {"finals_only": True}])
def test_open_text_is_every_word_that_is_in_no_segment(options):
    segmenter, words, out = Segmenter(**options), speech(60), []
    for size in range(1, 61):
        first = (size - 1) // 20 * 20
        out += words_of(segmenter.feed({"words": words[first:size], "final": size % 20 == 0, "stream": "named"}))
        assert out + segmenter.open_text.split() == words[:size]


@pytest.mark.parametrize("options", [{}, {"finals_only": True}])
def test_finished_tells_a_whole_turn_from_half_of_one(options):
    segmenter = Segmenter(**options)
    assert segmenter.finished == 1
    segmenter.feed(partial("what time does the"))
    assert segmenter.finished < 0.2
    segmenter.feed(partial("what time does the shop open tomorrow"))
    assert segmenter.finished > 0.5


def test_the_paper_model_cannot_tell_whether_the_speaker_has_finished():
    assert [event.finished for event in Segmenter("paper", interim=True).push("hello")] == [None]


def test_reset_drops_everything():
    segmenter = Segmenter()
    segmenter.feed(partial(" ".join(speech(20))))
    segmenter.write("unfin")
    segmenter.reset()
    assert (segmenter.open_text, segmenter.deadline) == ("", float("inf"))
    assert segmenter.feed("hello there") + segmenter.end_turn() == fed(["hello there"])


def test_open_events_come_whenever_the_open_words_change():
    messages = [
        partial("i called"),
        partial("i called"),
        partial("i called her but she was"),
        "i called her but she was",
    ]
    events = fed(messages, interim=True)
    assert [(event.type, event.text, event.first) for event in events] == [
        ("open", "i called", 0),
        ("segment", "i called her", 0),
        ("open", "but she was", 3),
        ("segment", "but she was", 3),
        ("open", "", 6),
    ]
    assert [event for event in pushed(speech(50), interim=True) if event.type != "open"] == pushed(speech(50))


@pytest.mark.parametrize("least", [2, 5, 12])
def test_short_units_join_the_next_one_of_their_turn(least):
    words = speech(300)
    plain, joined = pushed(words), pushed(words, min_words=least)
    assert words_of(joined) == words
    assert min(len(text.split()) for text in texts(joined)[:-1]) >= least
    assert {segment.last for segment in joined} < {segment.last for segment in plain}
    assert {len(text.split()) for text in texts(pushed(words, min_words=least, max_words=least))[:-1]} == {least}


def test_a_short_unit_that_ends_its_turn_still_comes_out():
    assert split("yeah\n\nno", min_words=3) == ["yeah", "no"]
    assert texts(play([(0, "thank you"), (20, "")], min_words=3)) == ["thank you"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("i uh called %HESITATION her erm", "i called her"),
        ("Um, we left, uh.", "We left."),
        ("to err is human , in the ER", "to err is human , in the ER"),
        ("uh-huh um", "uh-huh"),
        ("uh um", ""),
    ],
)
def test_dropping_fillers(text, kept):
    assert " ".join(split(text, drop_fillers=True)) == kept


def test_a_segment_of_fillers_takes_no_index_and_can_still_be_corrected():
    assert [(e.index, e.text) for e in fed(["um\n\nhello\n\nuh\n\nbye"], drop_fillers=True)] == [
        (0, "hello"),
        (1, "bye"),
    ]
    events = play([(0, partial("uh")), (7, "uhh ok")], drop_fillers=True)
    assert corrected(events) == ["ok"]


@pytest.mark.parametrize("options", [{"max_words": 1}, {"min_words": 4}])
def test_no_final_loses_more_than_its_fillers(options):
    rng = random.Random(0)
    session = Recogniser(0, [rng.choice([word, word, word, "uh"]) for word in speech(1500)], False).run()
    finals = [kept for final in session.finals if (kept := [word for word in final if word not in ("uh", "um")])]
    assert missing_finals(finals, corrected(play(session.messages, drop_fillers=True, **options))) == []


@pytest.mark.parametrize(
    "options", [{"decisions": True}, {"turn_timeout": 2}, {"format": "ctm"}, {"interim": True}, {"details": True}]
)
@pytest.mark.parametrize("function", [split, spans])
def test_split_refuses_options_that_it_would_ignore(function, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        function("hello", **options)


@pytest.mark.parametrize("model", ["en", "paper", DATA / "recurrent-v1.ssm"])
def test_a_pickled_segmenter_goes_on_the_same(model):
    segmenter, words = Segmenter(load_model(model), max_words=9), speech(60)
    segmenter.feed({"words": words[:25], "stream": "named", "final": False})
    segmenter.write(" ".join(words[:25]) + " unfin")
    data = pickle.dumps(segmenter)
    assert len(data) < 50_000
    original, copy = (
        each.write("ished ") + each.feed({"words": words, "stream": "named"}) + each.end_turn()
        for each in (segmenter, pickle.loads(data))
    )
    assert copy == original
    assert "unfinished" in words_of(copy)
