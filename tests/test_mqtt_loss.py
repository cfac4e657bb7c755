"""Through every kind of failure, the service's output equals the pipe's."""

import random
import sqlite3
import stat
import threading
import time
from contextlib import closing

import pytest
from brokers import Relay
from helpers import DATA, pushed, run, speech, texts, until

END = {"end_of_turn": True}
WORDS = speech(600)
NO_TIMERS = "--turn-timeout", "0"


def numbered(words, first=0):
    return [{"text": word, "seq": seq} for seq, word in enumerate(words, first)]


def assert_whole(peer, topic="asr/a", words=WORDS):
    peer.send(topic, END)
    segments = peer.segments(topic)
    assert [(segment["index"], segment["text"]) for segment in segments] == list(enumerate(texts(pushed(words))))
    assert len({segment["run"] for segment in segments}) == 1


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_a_broker_restart(broker, peer, start_service, protocol):
    start_service(broker.url, *NO_TIMERS, "--protocol", protocol)
    peer.send("asr/a", *numbered(WORDS[:300]))
    broker.stop()
    until(lambda: not peer.client.is_connected())
    broker.start()
    until(peer.client.is_connected)
    peer.send("asr/a", *numbered(WORDS[300:], 300))
    assert_whole(peer)


@pytest.mark.parametrize("messages", [numbered(WORDS), WORDS], ids=["seq", "bare"])
def test_a_dropped_connection_that_swallows_acknowledgements(broker, peer, start_service, messages):
    with closing(Relay(broker.port)) as relay:
        service = start_service(relay.url, *NO_TIMERS)
        for first in range(0, 600, 200):
            relay.passes_replies = False
            peer.send("asr/a", *messages[first : first + 200])
            relay.cut()
            until(lambda first=first: service.connections() == 2 + first // 200)
        assert_whole(peer)


def test_timers_stop_while_disconnected_and_until_the_backlog_is_read(broker, peer, start_service):
    with closing(Relay(broker.port)) as relay:
        start_service(relay.url, "--turn-timeout", "2")
        peer.send("asr/a", "hello\n\ntell me a")
        peer.segments("asr/a")
        relay.is_open = False
        relay.cut()
        peer.send("asr/other", *speech(3000))
        peer.send("asr/a", "joke")
        time.sleep(2.5)
        relay.is_open = True
        assert peer.texts("asr/a", turns=2) == ["hello", "tell me a joke"]


def test_timers_start_though_a_steady_load_never_lets_the_broker_fall_quiet(broker, peer, start_service):
    stopped = threading.Event()

    def chatter():
        while not stopped.wait(0.003):
            peer.send("asr/busy", "so")

    with closing(Relay(broker.port)) as relay:
        relay.delay = 0.01
        (thread := threading.Thread(target=chatter)).start()
        try:
            start_service(relay.url, "--turn-timeout", "0.5")
            peer.send("asr/a", "tell me a joke")
            until(lambda: peer.events("asr/a", "turn_end"))
            assert peer.texts("asr/a") == ["tell me a joke"]
        finally:
            stopped.set()
            thread.join()


def test_sigterm_forces_no_cut_and_a_restart_goes_on(broker, peer, start_service):
    service = start_service(broker.url, *NO_TIMERS)
    peer.send("asr/a", *WORDS[:203])
    assert service.stop() == 0
    assert peer.events("asr/a", "turn_end") == []
    until(lambda: [payload for topic, payload in peer.messages if "status" in topic] == [b"online", b"offline"])
    peer.send("asr/a", *WORDS[203:400])
    service.start()
    peer.send("asr/a", *WORDS[400:])
    assert_whole(peer)


@pytest.mark.parametrize("messages", [numbered(WORDS), WORDS], ids=["seq", "bare"])
def test_kill_9_at_random_moments(broker, peer, start_service, messages):
    service, rng = start_service(broker.url, *NO_TIMERS), random.Random(9)
    for first in range(0, 600, 100):
        killer = threading.Timer(rng.random() / 50, service.kill)
        killer.start()
        for message in messages[first : first + 100]:
            peer.send("asr/a", message)
        killer.join()
        service.start()
    until(lambda: b"offline" in [payload for _, payload in peer.messages])
    assert_whole(peer)


def test_kill_9_with_a_flood_waiting(broker, peer, start_service):
    service, words = start_service(broker.url, *NO_TIMERS), speech(60_000)
    peer.send("asr/a", *(" ".join(words[first : first + 2000]) for first in range(0, len(words), 2000)))
    until(lambda: peer.events("asr/a"))
    service.kill()
    service.start()
    assert_whole(peer, words=words)


def test_a_restart_with_another_model_loses_no_word(broker, peer, start_service):
    service = start_service(broker.url, *NO_TIMERS, "--threshold", "1")
    peer.send("asr/a", *WORDS[:100], {"words": WORDS[100:120], "final": False})
    peer.send("asr/b", "sync\n\n")
    peer.segments("asr/b")
    service.kill()
    service.start("--model", "paper", "--threshold", "0.4", "--max-words", "5")
    peer.send("asr/a", {"words": WORDS[100:130]}, END)
    assert " ".join(peer.texts("asr/a")).split() == WORDS[:130]


def test_duplicates_are_dropped_but_repeated_text_and_a_restarted_count_are_not(broker, peer, start_service):
    service = start_service(broker.url, *NO_TIMERS)
    peer.send("asr/a", *[copy for message in numbered(WORDS[:300]) for copy in (message, message)])
    peer.send("asr/a", *numbered(WORDS[:300])[100:])
    restarted = ["anyway", *WORDS[1:20]]
    peer.send("asr/a", *numbered(restarted), "yes", "yes", {"text": "no", "seq": 25})
    assert_whole(peer, words=[*WORDS[:300], *restarted, "yes", "yes", "no"])
    assert "5 missing before 25" in service.log.read_text()


def test_an_old_subscriptions_messages_are_dropped(broker, peer, start_service):
    assert start_service(broker.url, "--client-id", "one", "--topic", "old/#").stop() == 0
    peer.send("old/a", "hello\n\n")
    start_service(broker.url, "--client-id", "one")
    peer.send("asr/a", "hello\n\n")
    assert (peer.texts("asr/a"), peer.events("old/a")) == (["hello"], [])


def test_the_journal_is_private_holds_only_open_words_and_has_one_user(broker, peer, start_service, tmp_path):
    service = start_service(broker.url, *NO_TIMERS)
    peer.send("asr/a", "aardvark", "\n\n", "tell me a zebra")
    peer.segments("asr/a")
    second = run(*service.command[3:])
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    folder = tmp_path / "service" / "state"
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (folder, *folder.iterdir()))
    service.stop()
    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    assert (b"zebra" in stored, b"aardvark" in stored) == (True, False)


def test_a_torn_last_write(broker, peer, start_service, tmp_path):
    wal = tmp_path / "service" / "state" / "journal.sqlite-wal"
    with closing(Relay(broker.port)) as relay:
        service = start_service(relay.url, *NO_TIMERS)
        peer.send("asr/a", *WORDS[:300])
        peer.send("asr/b", "sync\n\n")
        peer.segments("asr/b")
        relay.passes_replies = False  # a write that is cut short is never acknowledged
        peer.send("asr/a", "aardvark")
        until(lambda: b"aardvark" in wal.read_bytes())
        service.kill()
        written = wal.read_bytes()
        wal.write_bytes(written[: written.index(b"aardvark") + 4])
        relay.cut()
        service.start()
        peer.send("asr/a", *WORDS[300:])
        assert_whole(peer, words=[*WORDS[:300], "aardvark", *WORDS[300:]])


def test_a_version_1_journal_opens_whole(broker, peer, start_service, tmp_path):
    folder = tmp_path / "service" / "state"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        database.executescript((DATA / "journal-v1.sql").read_text())
    start_service(broker.url, *NO_TIMERS)
    peer.send("asr/a", {"text": "funny joke"}, END)
    assert [(segment["index"], segment["text"]) for segment in peer.segments("asr/a", 2)] == [
        (0, "hello"),
        (1, "tell me a funny joke"),
    ]


@pytest.mark.parametrize("script", ["PRAGMA user_version = 3; CREATE TABLE later (x)", None])
def test_a_later_or_damaged_journal_is_refused_and_left_alone(broker, tmp_path, script):
    path = tmp_path / "journal.sqlite"
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        path.write_bytes(b"not a database" * 100)
    before, result = path.read_bytes(), run("mqtt", "--broker", broker.url, "--state-dir", tmp_path)
    assert (result.returncode, str(path) in result.stderr, path.read_bytes()) == (1, True, before)
