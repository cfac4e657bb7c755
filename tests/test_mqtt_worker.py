"""The worker and its journal, without a broker: crashes, slices, repeats and what stays on disk."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from time import monotonic

import msgpack
import msgspec
import pytest
from helpers import DATA, fed, pushed, speech, texts

from streamseg import snapshots
from streamseg.cli.common import make_settings
from streamseg.core import slicing
from streamseg.errors import ServiceError
from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import Metrics
from streamseg.live.mqtt.records import Outgoing
from streamseg.live.mqtt.repeats import Outage, Packets, Sequence
from streamseg.live.mqtt.topics import Topics
from streamseg.live.mqtt.worker import Worker

END = {"end_of_turn": True}


class Rig:
    """A worker, and the part of the service that takes its events."""

    def __init__(self, folder, model="en", **options):
        self.folder, self.settings, self.events = folder, make_settings(model, None, **options), []
        self.start()

    def start(self):
        self.journal, self.metrics = Journal(self.folder), Metrics()
        config = Config([], Topics(("#",), "segments"), "id", self.folder)
        try:
            self.worker = Worker(self.settings, config, self.journal, self.metrics)
        except ServiceError:
            self.journal.close()
            raise

    def crash(self):
        self.journal.close()
        self.start()

    def send(self, topic, *messages):
        for message in messages:
            self.worker.receive(topic, (json.dumps(message) if isinstance(message, dict) else message).encode())
        self.worker.commit()

    def deliver(self):
        self.worker.commit()
        while event := self.worker.outbox.next_unsent():
            self.worker.outbox.settle(event)
            self.events.append(json.loads(event.payload))

    def finish(self):
        while self.worker.backlog.queues:
            self.worker.work()
        self.deliver()

    def tidy(self):
        self.worker.end_round(monotonic() + 60)
        self.worker.trim()
        self.worker.scrub()

    def texts(self, stream):
        """Applies the manual's rule for repeats and corrections."""
        segments = {}
        for event in self.events:
            if event["stream"] == stream and event["type"] == "segment":
                segments.setdefault((event["run"], event["index"]), event["text"])
            elif event["stream"] == stream and event["type"] == "correction":
                segments[event["run"], event["index"]] = event["text"]
        return list(segments.values())

    def stored(self):
        return b"".join(path.read_bytes() for path in self.folder.iterdir())


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "state")
    yield rig
    rig.journal.close()


@pytest.mark.parametrize("seed", range(3))
def test_crashes_at_any_step_change_no_segment(rig, seed):
    rng, said = random.Random(seed), {topic: speech(9000, seed + number) for number, topic in enumerate("abc")}
    left = dict(said)
    steps = rig.crash, rig.deliver, rig.tidy, lambda: rig.worker.work(), lambda: rig.worker.end_round(monotonic())
    for _ in range(120):
        topic, size = rng.choice("abc"), rng.choice([1, 1, 1, 1, 2, 30, 2500])
        rig.send(topic, " ".join(left[topic][:size]))
        left[topic] = left[topic][size:]
        for step in rng.choices(steps, k=2):
            step()
    for topic, words in left.items():
        rig.send(topic, " ".join(words), END)
    rig.finish()
    assert {topic: rig.texts(topic) for topic in said} == {topic: texts(pushed(words)) for topic, words in said.items()}


def timed(words, first=0):
    return [{"word": word, "start": place / 3, "end": (place + 1) / 3} for place, word in enumerate(words, first)]


LONG = speech(4000)
MISHEARD = ["um" if place % 40 == 7 else word for place, word in enumerate(LONG[:900])]


@pytest.mark.parametrize(
    "messages",
    [
        [{"words": LONG, **END}, {"text": "hello"}],
        [{"words": MISHEARD, "final": False}, {"words": LONG}],
        [{"words": timed(MISHEARD), "final": False}, {"words": timed(LONG), **END}],
        [{"words": LONG, "final": False}, {"words": [*LONG, "too"]}],
        [{"text": "hello", "speaker": "a"}, {"words": LONG, "speaker": "b"}],
        [{"words": [{"word": "la", "start": 1, "end": 2}] * 3000}],
        ["\n\n".join(LONG)],
        [{"words": timed(LONG)}] * 2,
        [{"words": timed(LONG[:900]), "final": False}, *[{"words": timed(LONG[:900])}] * 2],
    ],
    ids=[
        "turn end",
        "revision",
        "timed revision",
        "partial",
        "speaker",
        "slices alike",
        "many turns",
        "twice",
        "whole, then in slices",
    ],
)
def test_slices_give_the_events_of_the_whole_message(rig, messages):
    rig.send("a", *messages, END)
    while rig.worker.backlog.queues:
        rig.worker.work()
        rig.deliver()
        rig.worker.end_round(monotonic())
        if len(rig.events) % 3 == 0:
            rig.crash()
    rig.deliver()
    wanted = [(event.type, event.text, event.speaker, event.reason) for event in fed(messages)]
    fields = "type", "text", "speaker", "reason"
    assert [tuple(map(event.get, fields)) for event in rig.events if "text" in event] == wanted


def test_a_large_message_lets_others_by_and_its_own_timers_wait(rig):
    rig.send("big", " ".join(speech(100_000)))
    rig.worker.work()
    rig.send("small", "tell me a")
    rig.worker.engine.run_timers(monotonic() + 60, rig.worker.emit)
    rig.deliver()
    assert [event["stream"] for event in rig.events if event["type"] == "turn_end"] == ["small"]
    assert rig.worker.backlog.queues


def test_waiting_messages_add_nothing_to_a_congested_outbox(rig):
    rig.send("big", " ".join(speech(100_000)))
    while rig.worker.has_work:
        rig.worker.work()
        rig.worker.commit()
    rig.send("small", "hello\n\n")
    rig.deliver()
    assert [event["stream"] for event in rig.events[:4]] == ["big", "small", "big", "small"]
    assert rig.worker.has_work


def test_an_endless_partial_is_refused_and_its_final_is_not(rig, caplog):
    words = speech(slicing.MAX_PARTIAL_WORDS + 1)
    rig.send("a", {"words": words, "final": False}, {"words": words, **END})
    rig.finish()
    assert (rig.texts("a"), "a partial is longer than" in caplog.text) == (texts(pushed(words)), True)


def test_corrections_are_published_and_counted_and_never_read(rig):
    words = ["i", "do", "want", "it", "and", "she", "said", "that", "it", "was", "fine", "by", "her"]
    rig.send("a", {"words": words, "final": False})
    rig.crash()
    rig.send("a", {"words": [*words[:2], "not", *words[2:]], **END})
    rig.deliver()
    assert (rig.texts("a")[0], rig.metrics.counts["corrections"]) == ("i do not want it", 1)
    rig.send("b", *rig.events, {"type": "open", "stream": "a", "text": "and"})
    assert list(rig.worker.engine.sources) == [("a", "a")]


@pytest.mark.parametrize(
    ("encode", "value"),
    [(msgspec.json.encode, 10**30), *((msgpack.packb, odd) for odd in (b"raw", float("nan"), msgpack.ExtType(1, b"")))],
)
def test_meta_that_json_and_msgpack_cannot_both_hold_stops_nothing(rig, encode, value):
    for words in (["hello"], LONG):
        rig.worker.receive("odd", encode({"words": words, "meta": {"n": value}, **END}))
    rig.send("a", "hello\n\n")
    rig.crash()
    while rig.worker.backlog.queues:
        rig.worker.work()
    rig.worker.commit()
    assert "a" in {event.topic for event in iter(rig.worker.outbox.next_unsent, None)}


def test_meta_outlives_slices_and_a_crash(rig):
    rig.send("a", {"words": LONG, "meta": {"device": "kitchen"}})
    rig.worker.work()
    rig.worker.commit()
    rig.crash()
    rig.send("a", END)
    rig.finish()
    assert [event["meta"] for event in rig.events] == [{"device": "kitchen"}] * (len(texts(pushed(LONG))) + 1)


def test_a_long_pos_is_refused(rig, caplog):
    rig.send("a", {"words": [{"word": "hello", "pos": "x" * 1000}]})
    assert (rig.metrics.counts["rejects"], "pos" in caplog.text) == (1, True)


def test_an_event_set_aside_outlives_its_log_row_and_keeps_its_number(rig):
    rig.send("a", "aardvark\n\n")
    rig.worker.outbox.set_aside(refused := rig.worker.outbox.next_unsent())
    rig.deliver()
    rig.tidy()
    rig.crash()
    rig.send("a", "hello\n\n")
    assert (rig.worker.outbox.aside, rig.worker.outbox.next_unsent().number) == ({1: refused}, 3)
    rig.worker.outbox.settle(Outgoing(1, "a", refused.payload))
    rig.tidy()
    assert b"aardvark" not in rig.stored()


def test_closed_turns_leave_the_files_while_other_streams_go_on(rig):
    rng, rooms = random.Random(0), [f"room{number}" for number in range(150)]
    for turn in range(3):
        for room in rng.choices(rooms, k=1500):
            rig.send(room, " ".join([f"secret{turn}"] * rng.randint(1, 9)))
            rig.deliver()
        for room in rooms:
            rig.send(room, END, "still talking")
        rig.deliver()
        rig.send("busy", "zebra")
        rig.tidy()
        rig.tidy()
        assert (b"secret" in rig.stored(), b"zebra" in rig.stored()) == (False, True)


def test_a_busy_journal_overwrites_deleted_text_without_being_emptied(rig):
    journal = rig.journal
    journal.scrub()
    for payload in (b"aardvark" * 700_000, b"", *[b"x" * 1_000_000, b""] * 10):
        journal.put("facts", "filler", payload)
        journal.commit(1)
    assert (journal.scrub(), b"aardvark" in rig.stored()) == (False, False)
    assert journal.scrub()


def test_a_timed_out_partial_leaves_the_files(rig):
    rig.send("a", {"text": "my aardvark is", "final": False})
    for later in (10, 100):
        rig.worker.engine.run_timers(monotonic() + later, rig.worker.emit)
        rig.deliver()
        rig.tidy()
    assert (rig.texts("a"), b"aardvark" in rig.stored()) == (["my aardvark is"], False)


def restore(folder, version):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        database.executescript((DATA / f"journal-v{version}.sql").read_text())
    return folder


def test_a_version_1_journal_is_upgraded_whole(tmp_path):
    rig = Rig(restore(tmp_path / "state", 1))
    rig.crash()
    assert rig.journal.fact("subscriptions", list[str]) == ["asr/#"]
    assert rig.worker.redelivered([(2, 0xF9A48917, True)]) == [True]
    rig.send("asr/a", {"text": "funny joke", **END})
    rig.finish()
    assert rig.texts("asr/a") == ["hello", "tell me a funny joke"]


def test_a_version_2_journal_opens_whole(tmp_path):
    rig = Rig(restore(tmp_path / "state", 2))
    assert rig.worker.redelivered([(1, 77, True), (2, 88, True), (3, 99, True)]) == [True, True, False]
    assert [json.loads(event.payload)["text"] for event in rig.worker.outbox.aside.values()] == ["refused"]
    rig.send("asr/a", {"text": "funny joke", **END})
    rig.finish()
    assert rig.texts("asr/a") == ["hello", "tell me a funny joke"]
    assert " ".join(rig.texts("asr/big")).split() == ["one", "two", "three", "four"]


def test_a_flipped_bit_is_noticed_or_harmless(rig, tmp_path, caplog):
    rig.send("a", "hello\n\ntell", "me")
    rig.send("a", "a")
    rig.send("b", "open the")
    crashed = shutil.copytree(rig.folder, tmp_path / "crashed")
    rig.journal.close()
    stopped, rng = shutil.copytree(rig.folder, tmp_path / "stopped"), random.Random(0)
    for trial in range(300):
        original = stopped / "journal.sqlite" if trial % 3 else crashed / "journal.sqlite-wal"
        data = bytearray(original.read_bytes())
        data[rng.choice([place for place, byte in enumerate(data) if byte])] ^= 1 << rng.randrange(8)
        rig.folder, rig.events = shutil.copytree(original.parent, tmp_path / str(trial)), []
        (rig.folder / original.name).write_bytes(data)
        caplog.clear()
        try:
            rig.start()
        except ServiceError:
            continue
        rig.send("a", "joke\n\n")
        rig.send("b", "door\n\n")
        rig.finish()
        rig.journal.close()
        whole = (rig.texts("a"), rig.texts("b")) == (["hello", "tell me a joke"], ["open the door"])
        assert whole or "damaged" in caplog.text


def test_packet_ids_outlive_the_log_and_a_crash_but_not_the_session(rig):
    rig.worker.redelivered([(number, number, False) for number in range(1, 20_000)])
    rig.tidy()
    rig.worker.redelivered([(20_000, 1, False)])
    rig.worker.commit()
    rig.crash()
    rig.worker.new_connection(session_present=True)
    assert rig.worker.redelivered([(5, 5, True), (20_000, 1, True)]) == [True, True]
    rig.worker.new_connection(session_present=False)
    rig.worker.commit()
    rig.crash()
    assert rig.worker.redelivered([(5, 5, True), (20_000, 1, True)]) == [False, False]


def test_the_same_message_much_later_is_new_unless_redelivered_or_cut_off():
    sequence, calm = Sequence(), Outage()
    sequence.add(0, 77, now=100.0)
    cases = [(False, 101, calm), (False, 160, calm), (True, 160, calm)]
    cases += [(False, 160, Outage(100.5, 150)), (False, 160, Outage(110, 150)), (False, 300, Outage(100.5, 150))]
    assert [sequence.is_repeat(0, 77, *case) for case in cases] == [True, False, True, True, False, False]


def test_packet_ids_prove_nothing_on_a_broker_that_reuses_them():
    packets = Packets()
    assert [packets.is_repeat(1, 77, flagged) for flagged in (False, True, False, True)] == [False, True, False, False]


def test_packet_ids_that_wrap_round_still_prove_a_redelivery():
    packets = Packets()
    assert not any(packets.is_repeat(1 + number % 65_535, 77, False) for number in range(70_000))
    packets.new_connection()
    assert [packets.is_repeat(packet_id, 77, True) for packet_id in (4465, 4466)] == [True, False]


def test_words_said_again_after_a_broker_went_back_are_new():
    packets = Packets()
    for _ in range(2):
        packets.new_connection()
        for packet in [(1, 11), (2, 22), (3, 33), (4, 44)]:
            packets.look_ahead([packet])
            assert not packets.is_repeat(*packet, flagged=False)
    assert packets.is_repeat(4, 44, flagged=True)


def test_an_array_that_names_its_stream_is_taken(rig):
    rig.send("t", json.dumps([{"stream": "a", "text": "hello"}, {"stream": "a"} | END]))
    rig.deliver()
    assert rig.texts("a") == ["hello"]


def test_a_stream_that_a_later_release_saved_is_refused_and_left_alone(rig, monkeypatch):
    rig.send("t", "hello")
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "VERSION", snapshots.VERSION - 1)
        with pytest.raises(ServiceError, match="upgrade streamseg"):
            rig.crash()
    rig.start()
    rig.send("t", END)
    rig.deliver()
    assert rig.texts("t") == ["hello"]
