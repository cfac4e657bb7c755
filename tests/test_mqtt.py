"""The service against real mosquitto: what goes in and what comes out."""

import json
import subprocess
import sys
import urllib.request

import msgpack
import pytest
from helpers import DATA, ROOT, pushed, real_words, run, speech, texts, until

from streamseg.demo.broker import free_port

END = {"end_of_turn": True}


@pytest.mark.parametrize("source", [speech, real_words])
def test_pipe_library_and_mqtt_agree(broker, peer, start_service, model, source):
    words = source(3000)
    start_service(broker.url, "--model", model, "--turn-timeout", "0")
    peer.send("asr/room", *words, END)
    assert (
        peer.texts("asr/room")
        == texts(pushed(words, model=model))
        == run("--model", model, stdin=" ".join(words)).lines
    )


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_streams_stay_apart_and_are_answered_in_kind(broker, peer, start_service, protocol):
    start_service(broker.url, "--topic", "asr/+/x", "--topic", "asr/b/+", "--protocol", protocol)
    for word, other in zip(["tell", "me", "a", "joke"], ["open", "the", "front", "door"], strict=True):
        peer.send("asr/a/x", {"text": word})
        peer.send("asr/b/x", msgpack.packb({"words": [other]}))
        peer.send("asr/c/y", "matches neither filter\n\n")
    peer.send("asr/a/x", END)
    peer.send("asr/b/x", msgpack.packb(END))
    assert (peer.texts("asr/a/x"), peer.texts("asr/b/x")) == (["tell me a joke"], ["open the front door"])
    first_bytes = {topic: payload[:1] for topic, payload in peer.messages if topic.startswith("segments")}
    assert first_bytes == {"segments/asr/a/x": b"{", "segments/asr/b/x": b"\x84"}


def test_it_never_reads_its_own_or_anothers_output_or_retained_input(broker, peer, start_service):
    peer.send("asr/old", "stale words\n\n", retain=True)
    start_service(broker.url, "--topic", "#")
    start_service(broker.url, "--topic", "#", "--out-prefix", "segments/other", name="other")
    peer.send("asr/a", "hello\n\n")
    peer.segments("asr/a")
    peer.segments("other/asr/a")
    peer.send("asr/b", "again\n\n")
    peer.segments("other/asr/b")
    topics = {topic for topic, _ in peer.messages if topic.startswith("segments")}
    assert topics <= {f"segments/{prefix}asr/{room}" for prefix in ("", "other/") for room in "ab"}


def test_garbage_disturbs_no_other_stream_and_logs_no_words(broker, peer, start_service):
    port = free_port()
    service = start_service(broker.url, "--metrics-port", port, "--turn-timeout", "0")
    garbage = [
        b"secret \xff",
        b'{"text": "secret',
        b'{"text": ["secret"]}',
        b"\x81\xa1",
        b"x" * (2 << 20),
        b"[[1]]",
        b'{"a":' * 999,
    ]
    words = speech(70)
    for index, word in enumerate(words):
        peer.send("asr/good", word)
        if index < len(garbage):
            peer.send("asr/bad", garbage[index])
    peer.send("asr/" + "deep/" * 100, "hello")
    peer.send("asr/good", END)
    assert peer.texts("asr/good") == texts(pushed(words))
    assert service.log.read_text().count("asr/bad: ") == len(garbage)
    assert "secret" not in service.log.read_text()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
        metrics = dict(line.rsplit(" ", 1) for line in reply.read().decode().splitlines() if line[0] != "#")
    wanted = {
        "words_total": 70,
        "segments_total": len(peer.texts("asr/good")),
        "rejects_total": 8,
        "streams": 1,
        "reconnects_total": 0,
    }
    assert {name: float(metrics[f"streamseg_{name}"]) for name in wanted} == wanted
    assert float(metrics["streamseg_latency_seconds_count"]) > 0


def test_a_payload_cannot_steer_the_output_topic(broker, peer, start_service):
    start_service(broker.url)
    peer.send("asr/a", {"text": "hello", "stream": "../#/+\0", **END})
    assert peer.segments("asr/a")[0]["stream"] == "../#/+\0"


def test_a_flood_waits_its_turn_and_loses_nothing(broker, peer, start_service):
    start_service(broker.url, "--turn-timeout", "0", "--threshold", "1")
    chunk = " ".join(speech(5000))
    peer.send("asr/flood", *[chunk] * 60, END)
    peer.send("asr/quiet", "hello\n\n")
    assert " ".join(peer.texts("asr/flood")) == " ".join([chunk] * 60)
    topics = [topic for topic, _ in peer.messages]
    assert "segments/asr/flood" in topics[topics.index("segments/asr/quiet") + 2 :]


def test_timers_idle_streams_and_the_stream_limit(broker, peer, start_service):
    service = start_service(broker.url, "--turn-timeout", "600", "--idle-timeout", "2", "--max-streams", "2")
    peer.send("asr/a", "i will call you back tomorrow")
    peer.send("asr/b", "tell me a")
    peer.send("asr/c", "one too many")
    [first] = peer.segments("asr/a")
    assert (first["reason"], peer.texts("asr/b")) == ("silence", ["tell me a"])
    assert "limit of 2" in service.log.read_text()
    peer.send("asr/a", "hello\n\n")
    again = peer.segments("asr/a", turns=2)[-1]
    assert again["index"] == 0 and again["run"] != first["run"]


def test_hermes(broker, peer, start_service):
    service = start_service(broker.url, "--topic", "hermes/#")
    peer.send("hermes/audioServer/kitchen/audioFrame", b"RIFF\xff\xff")
    for line in (DATA / "asr" / "hermes-snips.txt").read_text().splitlines():
        peer.send(*line.split(" ", 1))
    assert " ".join(peer.texts("hermes/asr/textCaptured", 2)).split() == (DATA / "two-turns.txt").read_text().split()
    ends = peer.events("hermes/asr/textCaptured", "turn_end")
    assert [(end["siteId"], end["sessionId"]) for end in ends] == [("kitchen", "s-1"), ("kitchen", "s-2")]
    assert service.log.read_text().count("\n") == 1


@pytest.mark.parametrize(("output", "payload"), [("text", b"hi"), ("srt", b"1\n00:00:01,000 --> 00:00:02,000\nhi\n")])
def test_other_outputs(broker, peer, start_service, output, payload):
    start_service(broker.url, "--output", output, "--qos", "0")
    peer.send("asr/a", {"words": [{"word": "hi", "start": 1, "end": 2}], **END})
    until(lambda: ("segments/asr/a", payload) in peer.messages)


def test_from_audio_to_clauses(broker, peer, start_service):
    start_service(broker.url)
    bridge = [sys.executable, ROOT / "examples" / "pocketsphinx_bridge.py", DATA / "pocketsphinx.wav"]
    subprocess.run([*bridge, "--port", str(broker.port)], check=True, timeout=120)
    clauses = peer.texts("asr/pocketsphinx")
    assert "a table for tonight" in clauses[0], json.dumps(clauses)
    assert clauses[-1].endswith("find another place near the station")
    assert "closed" not in clauses[-1]


def test_home_automation_needs_no_glue(broker, peer, start_service):
    start_service(broker.url, "--topic", "voice/+", "--text-key", "transcript", "--unit", "small-clause")
    meta = {"device": "kitchen"}
    peer.send("voice/a", {"transcript": "turn on the light and close the door", "meta": meta, **END})
    assert peer.texts("voice/a") == ["turn on the light", "and close the door"]
    assert [event["meta"] for event in peer.events("voice/a")] == [meta] * 3


def test_corrections_and_open_words_are_published_and_never_read(broker, peer, start_service):
    start_service(broker.url, "--topic", "#", "--interim", "--turn-timeout", "0")
    start_service(broker.url, "--topic", "#", "--out-prefix", "segments/other", name="other")
    peer.send("asr/a", {"text": "i do want it and she said she was out", "final": False})
    peer.send("asr/a", {"text": "i do not want it and she said she was out", **END})
    peer.segments("asr/a")
    peer.send("asr/b", "hello\n\n")
    peer.segments("other/asr/b")
    assert [(event["index"], event["text"]) for event in peer.events("asr/a", "correction")] == [
        (0, "i do not want it")
    ]
    assert peer.events("asr/a", "open")
    assert not [topic for topic, _ in peer.messages if topic.count("segments") > 1]
