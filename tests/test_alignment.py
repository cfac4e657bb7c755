import random

import pytest
from helpers import speech

from streamseg.core.alignment import Alignment
from streamseg.events import Word


def words(text):
    return list(map(Word, text.split()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("we left | early", "we had left | early"),
        ("we left | early", "we left | very early"),
        ("call bob | at home now", "call all his aunts | at home now"),
        ("meet ann bob | cy dee at home", "meet zoe | at home"),
        ("we went up stairs |", "we went upstairs | again"),
        ("we went upstairs |", "we went up stairs | again"),
        ("it cost twenty five dollars |", "it cost $25 | more"),
        ("please call bob |", "please call alexander | about it"),
        ("so we saw the |", "so we saw a | dog run past all of the cars"),
        ("so we saw the |", "um er ah well then now i did so we saw the | dog"),
        ("a b c d e f g | h", "x x x x x x a b c d y y f g | h"),
        ("we left | early", "we |"),
    ],
)
def test_a_place_is_found_again(old, new):
    old_words, new_words = (words(text.replace("|", "")) for text in (old, new))
    assert Alignment(old_words, new_words).place(old.split().index("|")) == new.split().index("|")


@pytest.mark.parametrize(
    ("old_last", "new_keys", "place"),
    [({}, {}, 4), ({"rough": True}, {}, 2), ({"end": None}, {}, 2), ({}, {"rough": True}, 2), ({}, {"start": None}, 2)],
)
def test_only_exact_times_place_words_that_are_quite_different(old_last, new_keys, place):
    old = [Word("call", 0, 1), Word(**{"text": "alexander", "start": 1, "end": 4} | old_last)]
    new = [
        Word(**{"text": text, "start": i, "end": i + 1} | new_keys)
        for i, text in enumerate("call my big son now".split())
    ]
    assert Alignment(old, new).place(2) == place


@pytest.mark.parametrize("seed", range(6))
def test_every_word_of_a_long_revised_text_is_found(seed):
    rng, old = random.Random(seed), [Word(f"{word}x{number}") for number, word in enumerate(speech(2000, seed))]
    new, places, count = [], {}, 0
    while count < len(old):
        for word in old[count : (count := count + rng.randint(6, 90))]:
            new.append(word)
            places[word] = len(new)
        dropped, added = rng.choice([(1, 1), (0, 3), (2, 0), (0, 70), (70, 0), (200, 200)])
        count, new = count + dropped, new + [Word("zzz")] * added
    alignment = Alignment(old, new)
    assert {word: alignment.place(count) for count, word in enumerate(old, 1) if word in places} == places
