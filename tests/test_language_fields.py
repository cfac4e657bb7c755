"""The language that a recogniser names reaches its updates, as it was written."""

import json

import pytest
from helpers import DATA

from streamseg.inputs.finished import read_updates

WORD = {"word": "ja", "start": 0, "end": 1}
SEGMENTS = {"segments": [{"text": "ja", "start": 0, "end": 1}]}


def languages(data):
    data = data if isinstance(data, str) else json.dumps(data)
    return {update.language for _, update in read_updates([data.encode()])} - {None}


@pytest.mark.parametrize(
    "message",
    [
        {"text": "ja", "language": "de"},
        {"language": "de"},
        {"type": "Turn", "turn_order": 0, "transcript": "ja", "language_code": "de"},
        {"Transcript": {"Results": [{"Alternatives": [{"Transcript": "ja"}], "LanguageCode": "de"}]}},
        {"results": {"transcripts": [{"transcript": "ja"}], "language_code": "de"}},
        {"RecognitionStatus": "Success", "DisplayText": "ja", "PrimaryLanguage": {"Language": "de"}},
        {"phrases": [{"text": "ja", "offsetMilliseconds": 0, "locale": "de"}]},
        {"type": "Results", "channel": {"alternatives": [{"transcript": "ja", "languages": ["de"]}]}},
        {"results": {"channels": [{"alternatives": [{"words": [WORD]}], "detected_language": "de"}]}},
        {"type": "TurnInfo", "transcript": "ja", "languages": ["de"]},
        {"results": [{"alternatives": [{"transcript": "ja"}], "is_final": True, "language_code": "de"}]},
        {"siteId": "hall", "text": "ja", "lang": "de"},
        {"text": "ja", "timestamps": [], "lang": "de"},
        {"type": "transcript.text.done", "text": "ja", "languages": [{"code": "de"}]},
        {"type": "session.updated", "session": {"audio": {"input": {"transcription": {"language": "de"}}}}},
        {"message": "AddTranscript", "results": [{"alternatives": [{"content": "ja", "language": "de"}]}]},
        {"uid": "a", "language": "de", "language_prob": 0.9},
        {"type": "transcript-start", "data": {"language": "de"}},
        SEGMENTS | {"language": "de"},
        SEGMENTS | {"language": "German (auto-generated)", "language_code": "de"},
        {"transcription": [{"text": "ja"}], "result": {"language": "de"}, "params": {"translate": False}},
        "WEBVTT\nKind: captions\nLanguage: de\n\n00:01.000 --> 00:02.000\nLanguage: fr\n",
        "Detected language: de\n[00:00.000 --> 00:01.000]  ja\n",
    ],
)
def test_every_format_gives_its_language(message):
    assert languages(message) == {"de"}


@pytest.mark.parametrize(("name", "language"), [("google-v1.jsonl", "en-us"), ("wyoming.txt", "en")])
def test_examples_give_their_language(name, language):
    assert languages((DATA / "asr" / name).read_text()) == {language}


@pytest.mark.parametrize(
    "message",
    [
        {"type": "TurnInfo", "transcript": "ja yes", "languages": ["de", "en"]},
        {"text": "ja", "language": 7},
        {"text": "ja", "language": ""},
        "WEBVTT\n\n00:01.000 --> 00:02.000\nLanguage: fr\n",
    ],
)
def test_anything_but_one_name_is_no_language(message):
    assert not languages(message)


def test_a_translation_by_whisper_is_english():
    assert languages(SEGMENTS | {"language": "de", "params": {"translate": True}}) == {"en"}
