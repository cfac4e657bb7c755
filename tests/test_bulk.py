"""Reading ahead on other threads must change nothing but the time taken."""

import random
import threading

import pytest
from helpers import speech

from streamseg import bulk, load_model
from streamseg.engine import Engine
from streamseg.events import Update, Word
from streamseg.languages.choice import settings_for
from streamseg.models import read_ahead
from streamseg.options import Options

GERMAN = "ich weiß nicht ob wir das heute noch schaffen aber wir können es ja morgen noch einmal versuchen"


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(bulk, "FEWEST_WORDS", 50)
    monkeypatch.setattr(bulk, "BATCH_WORDS", 700)
    monkeypatch.setattr(read_ahead, "SHORTEST_PART", 40)


def random_updates(rng, surprises):
    """Turns of any length, some of them marked or timed. Surprises are what a reader ahead does not expect."""
    texts, updates, time = iter(speech(1500)), [], 0.0
    while words := [Word(text) for _, text in zip(range(rng.choice([1, 1, 3, 9, 30, 300])), texts, strict=False)]:
        if rng.random() < 0.1:
            words[-1] = Word(words[-1].text + ".")
        if rng.random() < 0.2:
            words = [Word(word.text, time := time + rng.choice([0.3, 1.0]), time + 0.2) for word in words]
        updates.append(Update(words, end_of_turn=rng.random() < 0.7))
        if surprises and rng.random() < 0.1:
            german = Update(list(map(Word, GERMAN.split())))
            others = [Update(attach="s"), Update(speaker=rng.choice("ab")), Update(language="fr"), german]
            updates.append(rng.choice([*others, Update([Word("so")], new_session=True), Update(end_of_turn=True)]))
    return updates


@pytest.mark.parametrize("seed", range(24))
def test_the_events_are_those_of_a_plain_engine(small_parts, seed):
    rng = random.Random(seed)
    options = rng.choice([{}, {"punctuate": True}, {"eager": True}, {"ignore_punctuation": True}, {"interim": True}])
    settings = settings_for(Options(rng.choice([None, None, "en", "multi"]), decisions=True, **options))
    calls, results = [random_updates(rng, surprises=seed % 2), random_updates(rng, surprises=False)], []
    for engine in (Engine(settings), bulk.BulkEngine(settings)):
        for updates in calls:
            engine.update(engine.source(), updates, 0.0)
            engine.update(engine.source(), [Update(attach="ed")], 0.0)
        engine.end_every_turn(0.0)
        results.append(engine.out)
    assert results[0] == results[1]
    assert not any(thread.name.startswith("streamseg_") for thread in threading.enumerate())


def test_what_is_expected_is_scored_by_other_threads(monkeypatch):
    model, threads = load_model("en"), []
    run, words = model.run, list(map(Word, speech(3000)))
    monkeypatch.setattr(model, "run", lambda *arrays: (threads.append(threading.current_thread()), run(*arrays)))
    monkeypatch.setattr(model, "step", None)
    engine = bulk.BulkEngine(settings_for(Options("en")))
    engine.update(engine.source(), [Update(words[at : at + 20], end_of_turn=True) for at in range(0, 3000, 20)], 0.0)
    assert threads
    assert threading.current_thread() not in threads
    assert sum(len(event.text.split()) for event in engine.out if event.type == "segment") == 3000
