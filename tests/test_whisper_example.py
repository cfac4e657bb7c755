"""The example that turns sound into captions with Whisper."""

import os
import queue
import runpy
import subprocess
import sys
import wave
from importlib.util import find_spec
from itertools import pairwise

import pytest
import webvtt
from helpers import DATA, ROOT, run

EXAMPLE = ROOT / "examples" / "whisper_captions.py"
BYTES_PER_SECOND = 32000
FRAME_BYTES = 960

with wave.open(str(DATA / "pocketsphinx.wav")) as audio:
    SOUND = audio.readframes(audio.getnframes())


class Unhurried(queue.Queue):
    """No sound is ever waiting, as on a fast machine."""

    def empty(self):
        return True


def ticking_whisper(samples, **_):
    """Hears a word every half second."""
    return {"chunks": [{"text": " tick", "timestamp": (i / 2, (i + 1) / 2)} for i in range(len(samples) // 8000)]}


def messages(sound, heard):
    for at in range(0, len(sound), FRAME_BYTES):
        heard.put(sound[at : at + FRAME_BYTES])
    heard.put(b"")
    return list(runpy.run_path(str(EXAMPLE))["recognise"](ticking_whisper, heard))


def finals(messages):
    return [message["words"] for message in messages if "words" in message and message.get("final", True)]


def test_a_pause_ends_an_utterance_and_guesses_are_skipped_while_behind():
    in_time, behind = messages(SOUND, Unhurried()), messages(SOUND, queue.Queue())
    assert [round(words[0]["start"]) for words in finals(in_time)] == [0, 5]
    assert in_time[0]["final"] is False
    assert behind == [message for message in in_time if message.get("final", True)]


def test_speech_without_a_pause_is_cut_between_words():
    unbroken = SOUND[BYTES_PER_SECOND // 2 : 7 * BYTES_PER_SECOND // 2] * 15
    utterances = finals(messages(unbroken, queue.Queue()))
    words = [word for words in utterances for word in words]
    assert (len(utterances), round(words[-1]["end"] + 0.1)) == (3, 45)
    assert all(before["end"] == after["start"] for before, after in pairwise(words))


@pytest.mark.parametrize("seconds", [0, 3])
def test_silence_never_reaches_whisper(seconds):
    assert messages(bytes(seconds * BYTES_PER_SECOND), Unhurried()) == [{"end_of_turn": True}]


@pytest.mark.skipif(not (find_spec("torch") and find_spec("transformers")), reason="needs the train extra")
def test_from_a_microphone_to_captions():
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache("openai/whisper-tiny", "model.safetensors"):
        pytest.skip("needs openai/whisper-tiny; run the example once to download it")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    question = SOUND[9 * BYTES_PER_SECOND // 2 :]
    heard = subprocess.check_output([sys.executable, EXAMPLE], input=question, env=environment, timeout=600)
    cues = webvtt.from_string("\n".join(run("--output", "vtt", stdin=heard).lines))
    assert "another place near the station" in " ".join(word for cue in cues for word in cue.text.split())
    assert 0 <= cues[0].start_in_seconds < cues[-1].end_in_seconds <= 4
