"""Seeded property tests of the five invariants in docs/architecture.md."""

import gc
import random
import tracemalloc

import msgspec
import pytest
from helpers import corrected, fed, partial, pushed, speech, texts, words_of
from recognisers import missing_finals

import streamseg
from streamseg import Segmenter
from streamseg.engine import Engine
from streamseg.events import Update, Word

ODD_WORDS = [
    "Größe",
    "안녕",
    "%HESITATION",
    "don’t",
    "42",
    "$3.50",
    "—",
    "[music]",
    "Dr.",
    "done.",
    "what?",
    "🙂",
    "a\x07b",
]
SEEDS = range(25)


def odd_speech(rng, count):
    return [rng.choice(ODD_WORDS) if rng.random() < 0.1 else word for word in speech(count, rng.random())]


def random_options(rng, model):
    options = {"model": model, "max_words": rng.choice([1, 2, 5, 60]), "threshold": rng.choice([None, None, 0.05, 1.0])}
    if model == "en":
        options |= {
            "window": rng.choice([2, 4, 6, 10]),
            "eager": rng.random() < 0.4,
            "unit": rng.choice(["clause", "sentence"]),
        }
    return options


def chunks(rng, words, most):
    while words:
        size = rng.randint(1, most)
        yield words[:size]
        words = words[size:]


def growing(rng, words, wrong_tail=0):
    """Partials that grow, each perhaps with wrong last words, and then their final."""
    for chunk in chunks(rng, words, 30):
        for size in sorted(rng.sample(range(1, len(chunk) + 1), (len(chunk) + 1) // 2)):
            wrong = min(size, rng.randint(0, wrong_tail))
            yield partial(" ".join(chunk[: size - wrong] + ["zzz"] * wrong))
        yield {"words": chunk}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_word_comes_out_once_in_order(model, seed):
    rng = random.Random(seed)
    words, options = odd_speech(rng, rng.randint(1, 300)), random_options(rng, model)
    segments = fed([{"words": chunk, "end_of_turn": rng.random() < 0.1} for chunk in chunks(rng, words, 20)], **options)
    assert words_of(segments) == words
    assert [segment.index for segment in segments] == list(range(len(segments)))
    assert [segment.first for segment in segments] == [0] + [segment.last + 1 for segment in segments[:-1]]
    assert max(len(segment.text.split()) for segment in segments) <= options["max_words"]


@pytest.mark.parametrize("seed", SEEDS)
def test_revisions_of_unemitted_words_leave_the_final_words(model, seed):
    rng = random.Random(seed)
    words = speech(200, seed)
    assert words_of(fed(growing(rng, words, wrong_tail=3), model=model)) == words


@pytest.mark.parametrize("seed", SEEDS)
def test_revisions_of_emitted_words_neither_repeat_nor_drop(seed):
    rng = random.Random(seed)
    words, segmenter = speech(60, seed), Segmenter(max_words=8)
    early = words_of(segmenter.feed(partial(" ".join(words[:40]))))
    revised = list(early)
    for _ in range(3):
        at = rng.randrange(len(revised) - 1)
        revised[at : at + rng.randint(0, 1)] = ["zzz"] * rng.randint(0, 2)
    late = words_of(segmenter.feed({"words": revised + words[len(early) :]}) + segmenter.end_turn())
    assert early + late == words
    assert segmenter.late_revisions == (revised != early)


@pytest.mark.parametrize(("name", "window"), [("paper", 6), ("en", 2), ("en", 4), ("en", 6), ("en", 8), ("en", 10)])
def test_a_decision_comes_exactly_when_its_lookahead_is_in(name, window):
    segmenter, words = Segmenter(name, window=window, decisions=True), speech(150)
    for index, word in enumerate(words):
        decided = [event.word for event in segmenter.push(word) if event.type == "decision"]
        assert decided == [index - window // 2] * (index >= window // 2)
    rest = [event for event in segmenter.end_turn() if event.type == "decision"]
    assert [event.word for event in rest] == list(range(len(words) - window // 2, len(words)))
    assert (rest[-1].boundary, rest[-1].score) == (True, 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_decision_is_late_and_no_segment_changes(model, seed):
    rng = random.Random(seed)
    options = random_options(rng, model)
    segmenter, settled, latest, seen = Segmenter(decisions=True, **options), 0, {}, []
    for message in growing(rng, odd_speech(rng, 150)):
        for event in segmenter.feed(message):
            if event.type == "decision":
                assert not seen or event.word > seen[-1][0].last
                latest[event.word] = event
            else:
                seen.append((event, msgspec.to_builtins(event)))
        settled += len(message.get("words", ()))
        count = settled + len(message.get("text", "").split())
        assert set(range(count - options.get("window", 6) // 2)) <= latest.keys()
    assert all(msgspec.to_builtins(segment) == then for segment, then in seen)


@pytest.mark.parametrize("seed", SEEDS)
def test_chunking_and_case_change_nothing(model, seed):
    rng = random.Random(seed)
    words, options = odd_speech(rng, 400), random_options(rng, model) | {"decisions": True}
    expected = pushed(words, **options)
    assert fed([{"words": chunk} for chunk in chunks(rng, words, 300)], **options) == expected
    assert fed(growing(rng, words), **options) == expected
    assert fed(growing(rng, words, wrong_tail=9), finals_only=True, **options) == expected
    shouted, quiet = (pushed([case(word.upper()) for word in words], **options) for case in (str.upper, str.lower))
    assert [(event.type, event.score) for event in shouted] == [(event.type, event.score) for event in quiet]


def test_a_turn_does_not_depend_on_the_one_before(model):
    turns = [" ".join(speech(25, seed)) for seed in range(10)]
    alone = [text for turn in turns for text in streamseg.split(turn, model)]
    assert streamseg.split("\n\n".join(turns), model) == alone


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_saved_and_restored_at_any_point_goes_on_the_same(model, seed):
    rng = random.Random(seed)
    options = random_options(rng, model)
    messages = list(growing(rng, odd_speech(rng, 120), wrong_tail=2))
    settings, events, saved = Segmenter(**options)._engine.settings, [], None
    for message in messages:
        engine = Engine(settings)
        if saved:
            engine.restore(saved, 0.0)
        engine.feed(message, 0.0)
        events += engine.drain()
        saved = engine.save(engine.source())
    engine.end_every_turn(0.0)
    assert events + engine.drain() == fed(messages, **options)


def test_a_stream_keeps_nothing_of_its_past(model):
    rng = random.Random(0)
    messages, segmenter, sizes = list(growing(rng, speech(1500), wrong_tail=2)), Segmenter(model), []
    tracemalloc.start()
    for _ in range(6):
        for message in messages:
            segmenter.feed(message)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 2000  # one byte a word would be 6,000


def test_max_words_cuts_at_the_best_gap(model):
    events = pushed(speech(40), model=model, threshold=1.0, max_words=12, decisions=True)
    scores = [event.score for event in events if event.type == "decision"]
    first = next(event for event in events if event.type == "segment")
    assert (first.reason, first.score) == ("max_words", max(scores[:12]))
    assert events[events.index(first) - 1].word == 11
    assert len(texts(events)) >= 4


@pytest.mark.parametrize("seed", range(8))
def test_wrong_guesses_leave_no_trace_in_the_scores(model, seed):
    words, options = speech(150, seed), {"model": model, "threshold": 1.0, "max_words": 200, "decisions": True}
    segmenter, events = Segmenter(**options), []
    for message in growing(random.Random(seed), words, wrong_tail=3):
        events += segmenter.feed(message)
    latest = {event.word: event for event in events + segmenter.end_turn() if event.type == "decision"}
    assert list(latest.values()) == [event for event in pushed(words, **options) if event.type == "decision"]


def test_only_a_turn_with_words_ends():
    events = fed(["hello\n\n", {"end_of_turn": True}, "goodbye\n\n", {"end_of_turn": True}], turn_ends=True)
    assert [(event.type, event.last) for event in events] == [
        ("segment", 0),
        ("turn_end", 0),
        ("segment", 1),
        ("turn_end", 1),
    ]


def senseless_updates(rng, count):
    """Edits, finals, speakers and clocks that follow no recogniser's logic."""
    vocabulary, guess, clock, has_times = odd_speech(rng, 200), [], 0, rng.random() < 0.5
    for number in range(count):
        first = rng.choice([len(guess), len(guess), rng.randint(0, len(guess)), 0])
        guess[first : first + rng.choice([0, 1, 8])] = rng.choices(vocabulary, k=rng.randint(0, 6))
        final, size = rng.random() < 0.3, rng.choice([len(guess), len(guess), rng.randint(0, len(guess))])
        times = [(clock + i + number / 1000, clock + i + 1) if has_times else (None, None) for i in range(size)]
        speakers = rng.choices([None, "A", "B"], [30, 1, 1], k=size)
        words = [Word(text, *span, None, name) for text, span, name in zip(guess, times, speakers, strict=False)]
        yield Update(words, final, rng.random() < 0.08, utterance=rng.choice([None, None, "a", "b"]))
        if final:
            guess, clock = guess[size:], rng.choice([0, clock + size, clock + size])


@pytest.mark.parametrize("seed", range(60))
def test_no_sequence_of_updates_breaks_a_final(seed):
    rng = random.Random(seed)
    options = {name: rng.random() < 0.3 for name in ("eager", "finals_only", "details", "interim")}
    settings = Segmenter(max_words=rng.choice([1, 3, 60]), corrections=seed % 5 > 0, **options)._engine.settings
    engine, now, events, finals = Engine(settings), 0.0, [], []
    for update in senseless_updates(rng, 60):
        engine.run_timers(now := now + rng.choice([0, 0.2, 0.2, 1, 3, 7, 40]))
        engine.update(engine.source(), [update], now)
        finals += [[word.text for word in update.words]] if update.final and update.words else []
        events += engine.drain()
        if engine.sources and rng.random() < 0.1:
            saved, engine = engine.save(engine.source()), Engine(settings)
            engine.restore(saved, now)
    engine.end_every_turn(now)
    assert missing_finals(finals, corrected(events + engine.drain())) == []
