"""Input through the input layer alone, where no model has a say."""

import json
from itertools import groupby

from streamseg.inputs.finished import read_updates


def spoken(data, size=1 << 15, format=None):
    """The final words of some text, bytes, or a list of messages."""
    if isinstance(data, list):
        data = "".join(json.dumps(message) + "\n" for message in data)
    data, words = data.encode() if isinstance(data, str) else data, []
    for _, update in read_updates([data[at : at + size] for at in range(0, len(data), size)], format):
        if update.attach:
            words[-1] = type(words[-1])(words[-1].text + update.attach, words[-1].start, words[-1].end)
        words += (update.final and update.words) or []
    return words


def said(data, **options):
    return " ".join(word.text for word in spoken(data, **options))


def by_speaker(data, **options):
    runs = groupby(spoken(data, **options), lambda word: word.speaker)
    return [(speaker, " ".join(word.text for word in words)) for speaker, words in runs]


def timed(data):
    return [(word.text, word.start, word.end) for word in spoken(data)]
