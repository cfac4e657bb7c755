"""Which state folder and client id a service gets."""

import hashlib
import socket
import sqlite3
from contextlib import closing

import msgpack
import pytest
from helpers import DATA

from streamseg.errors import ServiceError
from streamseg.live.mqtt.config import Broker
from streamseg.live.mqtt.job import claim
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.topics import Topics


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / name)
    return tmp_path / "streamseg"


def running(filters=("asr/#",), prefix="segments", brokers=("a",), client_id=None, folder=None):
    return claim([Broker.parse(url) for url in brokers], Topics(tuple(filters), prefix), client_id, folder)


def ran(**job):
    with running(**job) as (client_id, folder):
        Journal(folder).close()
        return client_id, folder


@pytest.mark.parametrize(
    "change",
    [
        {"brokers": ["mqtt://user:password@a:1883"]},
        {"brokers": ["a", "b"]},
        {"filters": ["asr/#", "more/#"]},
        {"filters": ["asr/kitchen"]},
        {"filters": ["#"]},
        {"prefix": "other"},
    ],
)
def test_a_changed_job_keeps_its_folder_and_id(change):
    assert ran() == ran(**change) == ran()


@pytest.mark.parametrize("change", [{"filters": ["other/#"]}, {"brokers": ["b"]}, {"client_id": "mine"}])
def test_another_job_has_its_own_and_is_told_of_the_stopped_one(change, caplog):
    first, second = ran(), ran(**change)
    assert (first[0] != second[0], first[1] != second[1], str(first[1]) in caplog.text) == (True, True, True)
    caplog.clear()
    assert (ran(), ran(**change), caplog.text) == (first, second, "")


def test_a_running_job_keeps_its_folder_from_others():
    with running() as first:
        with pytest.raises(ServiceError, match="already running"):
            ran()
        second = ran(prefix="other")
    assert first != second
    assert (ran(filters=["asr/#", "x"], prefix="other"), ran(filters=["asr/#", "x"])) == (second, first)


def test_the_id_belongs_to_the_folder(tmp_path):
    first, second = ran(folder=tmp_path / "one"), ran(folder=tmp_path / "two")
    assert first[0] != second[0]
    moved = (tmp_path / "one").rename(tmp_path / "moved")
    assert ran(folder=moved, filters=["other/#"], brokers=["b"]) == (first[0], moved)


def released(*parts):
    return hashlib.sha256(repr((socket.gethostname(), ["mqtt://a:1883"], parts)).encode()).hexdigest()[:12]


def version_1_journal(folder, subscriptions):
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        database.executescript((DATA / "journal-v1.sql").read_text())
        database.execute("UPDATE facts SET value = ? WHERE name = 'subscriptions'", [msgpack.packb(subscriptions)])
        database.commit()
    return folder


@pytest.mark.parametrize("given", [False, True], ids=["default folder", "own folder"])
@pytest.mark.parametrize(
    ("filters", "merged", "now"),
    [
        (["asr/#"], ["asr/#"], ["asr/#"]),
        (["asr/#"], ["asr/#"], ["asr/#", "more/#"]),
        (["a/#", "b/#"], ["b/#", "a/#"], ["b/#"]),
        (["asr/+/x", "asr/b/+"], ["asr/+/+"], ["asr/+/x", "asr/b/+", "more/#"]),
    ],
)
def test_a_released_job_keeps_its_folder_and_id(root, tmp_path, filters, merged, now, given):
    client_id = "streamseg-" + released(filters, "segments/")
    folder = version_1_journal(tmp_path / "own" if given else root / released(client_id), merged)
    version_1_journal(root / "of-another-job", merged)
    for _ in range(2):
        assert ran(filters=now, folder=folder if given else None) == (client_id, folder)


def test_a_released_job_with_its_own_id_keeps_its_folder(root):
    folder = version_1_journal(root / released("mine"), ["asr/#"])
    assert ran(client_id="mine", filters=["other/#"]) == ("mine", folder)
