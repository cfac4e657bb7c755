"""Streams as earlier releases stored them go on where they stopped."""

import base64
import json

import pytest
from helpers import DATA, corrected
from msgspec import Raw

from streamseg import Segmenter
from streamseg.engine import Engine

# Each was saved by the release that wrote its version, after the messages under "before".
STORED = [case for path in sorted(DATA.glob("streams-v*.jsonl")) for case in map(json.loads, path.open())]


@pytest.mark.parametrize("case", STORED, ids=[f"{case['version']} {case['name']}" for case in STORED])
def test_a_stored_stream_goes_on(case):
    engine = Engine(Segmenter()._engine.settings)
    engine.restore(Raw(base64.b64decode(case["state"])), 0.0)
    engine.feed(case["after"], 0.0, case["topic"])
    engine.end_every_turn(0.0)
    events = engine.drain()
    assert " ".join(corrected(events)) == case["rest"]
    assert (events[0].index, events[0].first, events[0].speaker, events[0].siteId) == tuple(case["next"])
