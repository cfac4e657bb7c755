"""The service on brokers with limits and access lists, and beside other services."""

import asyncio
import json
import signal
from contextlib import closing

import pytest
from brokers import Peer, Relay, Scripted
from helpers import until

END = {"end_of_turn": True}
NO_TIMERS = "--turn-timeout", "0"
PROTOCOLS = pytest.mark.parametrize("protocol", ["3.1.1", "5"])


def access_list(folder, *topics):
    (folder / "acl").write_text("".join(f"topic readwrite {topic}\n" for topic in topics))
    return f"acl_file {folder}/acl"


def test_a_job_with_an_added_topic_goes_on_from_its_journal_and_queue(broker, peer, start_service, tmp_path):
    home = {"XDG_STATE_HOME": str(tmp_path / "home")}
    service = start_service(broker.url, *NO_TIMERS, "--topic", "asr/#", env=home, own_folder=False)
    peer.send("asr/a", "hello\n\ntell me")
    peer.segments("asr/a")
    assert service.stop() == 0
    peer.send("asr/a", "a")
    service.start("--topic", "more/#")
    peer.send("asr/a", "joke\n\n")
    assert peer.texts("asr/a", turns=2) == ["hello", "tell me a joke"]


def test_services_with_their_own_folders_do_not_share_a_session(broker, peer, start_service):
    services = [start_service(broker.url, name=name) for name in "ab"]
    peer.send("asr/a", "tell", "me", "a", "joke", END)
    assert peer.texts("asr/a", turns=2) == ["tell me a joke"] * 2
    assert [service.connections() for service in services] == [1, 1]


@pytest.mark.parametrize(("protocol", "limited"), [("3.1.1", False), ("5", False), ("3.1.1", True)])
def test_of_two_services_with_one_client_id_one_stops(start_broker, start_service, tmp_path, protocol, limited):
    broker = start_broker(access_list(tmp_path, "asr/#", "segments/#") * limited)
    shared = broker.url, "--client-id", "shared", "--protocol", protocol
    services = [start_service(*shared, name="first"), start_service(*shared, name="second", wait=False)]
    [stopped] = until(lambda: [service for service in services if service.process.poll() is not None], 120)
    assert (stopped.process.returncode, "--client-id" in stopped.log.read_text()) == (1, True)
    with closing(Peer(broker.port)) as peer:
        peer.send("asr/a", "hello\n\n")
        assert peer.texts("asr/a") == ["hello"]


def test_many_cut_connections_are_not_taken_for_a_shared_id(broker, peer, start_service):
    with closing(Relay(broker.port)) as relay:
        service = start_service(relay.url)
        for turn in range(1, 10):
            peer.send("asr/a", "hello\n\n")
            peer.segments("asr/a", turn)
            relay.cut()
        peer.send("asr/a", "hello\n\n")
        assert (peer.texts("asr/a", 10), service.process.poll()) == (["hello"] * 10, None)


@pytest.mark.parametrize(
    ("protocol", "limit"), [("3.1.1", "max_packet_size"), ("5", "max_packet_size"), ("5", "message_size_limit")]
)
def test_an_oversized_event_is_set_aside_until_the_broker_takes_it(start_broker, start_service, protocol, limit):
    broker, words = start_broker(f"{limit} 4096"), [letter * 1500 for letter in "xyz"]
    service = start_service(broker.url, *NO_TIMERS, "--protocol", protocol, "--threshold", "1")
    with closing(Peer(broker.port)) as peer:
        peer.send("asr/a", *words, END, "hello\n\n")
        peer.send("asr/b", "hello\n\n")
        assert peer.texts("asr/a", turns=2) == peer.texts("asr/b") == ["hello"]
        until(lambda: "segments/asr/a: the broker refuses an event of 46" in service.log.read_text())
        service.stop()
        service.start()
        peer.send("asr/b", "again\n\n")
        assert peer.texts("asr/b", turns=2) == ["hello", "again"]

        service.stop()
        broker.stop()
        broker.config.write_text(broker.config.read_text().replace(f"{limit} 4096", ""))
        broker.start()
        service.start()
        until(lambda: " ".join(words) in peer.texts("asr/a"))


def test_one_forbidden_output_topic_does_not_stop_the_others(start_broker, start_service, tmp_path):
    broker = start_broker(access_list(tmp_path, "asr/#", "segments/asr/a"))
    service = start_service(broker.url, "--protocol", "5")
    with closing(Peer(broker.port)) as peer:
        peer.send("asr/a", "hello\n\n")
        peer.segments("asr/a")
        peer.send("asr/forbidden", "hello\n\n")
        until(lambda: "segments/asr/forbidden: the broker refuses" in service.log.read_text())
        peer.send("asr/a", "again\n\n")
        assert peer.texts("asr/a", turns=2) == ["hello", "again"]


@PROTOCOLS
@pytest.mark.parametrize("limit", ["retain_available false", "max_qos 0", "access list"])
def test_it_goes_on_without_a_status(start_broker, start_service, tmp_path, protocol, limit):
    broker = start_broker(access_list(tmp_path, "asr/#", "segments/#") if limit == "access list" else limit)
    service = start_service(broker.url, "--protocol", protocol, "--turn-timeout", "0.2")
    with closing(Peer(broker.port)) as peer:
        peer.client.publish("asr/a", "tell me a")
        assert peer.texts("asr/a") == ["tell me a"]
    assert (service.connections(), service.stop()) == (1, 0)
    assert ("only QoS 0" in service.log.read_text()) == (limit == "max_qos 0")


@pytest.mark.parametrize(
    ("limit", "most"), [("", 3), ("retain_available false", 3), ("access list", 15)], ids=lambda value: value or "plain"
)
def test_services_with_text_output_do_not_feed_each_other(start_broker, start_service, tmp_path, limit, most):
    prefixes = "a", "b", "c"
    allowed = access_list(tmp_path, "asr/#", *(f"{prefix}/#" for prefix in prefixes))
    broker = start_broker(allowed if limit == "access list" else limit)
    for prefix in prefixes:
        options = "--topic", "#", "--output", "text", "--turn-per-line", "--turn-timeout", "0.01"
        start_service(broker.url, *options, "--out-prefix", prefix, name=prefix)
    with closing(Peer(broker.port, subscribe=[f"{prefix}/#" for prefix in prefixes])) as peer:
        # Each round ends by a timer, as an echo would. So the later ones give the first one's echoes time to come.
        for room in range(8):
            peer.send(f"asr/{room}", "hello")
            until(lambda room=room: {(f"{prefix}/asr/{room}", b"hello") for prefix in prefixes} <= set(peer.messages))
        assert 3 <= sum(topic.endswith("/0") for topic, _ in peer.messages) <= most


def test_a_forgotten_session_is_logged(broker, start_service, tmp_path):
    service = start_service(broker.url)
    assert "forgotten" not in service.log.read_text()
    broker.stop()
    (tmp_path / "mosquitto.db").unlink()
    broker.start()
    until(lambda: "forgotten our session" in service.log.read_text())


async def test_receive_maximum_and_server_keep_alive_are_obeyed(start_service):
    async with Scripted(b"\x21\x00\x01\x13\x00\x01") as broker:  # Receive Maximum 1, Server Keep Alive 1
        await asyncio.to_thread(start_service, broker.url, "--protocol", "5", *NO_TIMERS)
        broker.publish("asr/a", b"one\n\ntwo\n\n")
        await asyncio.to_thread(until, lambda: len(broker.published) == 6 and broker.pings)
        assert (broker.most_unanswered, broker.keepalives[-1]) == (1, 1)


async def test_a_broker_that_hangs_up_on_the_status_is_spared_it(start_service):
    async with Scripted(hangs_up_on=b"streamseg/") as broker:
        service = await asyncio.to_thread(start_service, broker.url, "--protocol", "5")
        await asyncio.to_thread(until, lambda: service.connections() == 4)
        broker.publish("asr/a", b"hello\n\n")
        await asyncio.to_thread(until, lambda: broker.published)
        assert (service.connections(), json.loads(broker.published[0])["text"]) == (4, "hello")


@pytest.mark.parametrize("held", [50, 400], ids=["in flight", "queued too"])
def test_a_broker_that_goes_back_to_its_last_save_repeats_no_word(start_broker, start_service, tmp_path, held):
    broker, words = start_broker("autosave_interval 3600"), [f"w{number}" for number in range(5000)]
    service = start_service(broker.url, *NO_TIMERS)
    with closing(Peer(broker.port)) as peer:
        service.process.send_signal(signal.SIGSTOP)
        peer.send("asr/a", *words[:held])
        broker.process.send_signal(signal.SIGUSR1)  # saves
        until((tmp_path / "mosquitto.db").exists)
        service.process.send_signal(signal.SIGCONT)
        peer.send("asr/a", *words[held:], END)
        peer.segments("asr/a")
        broker.process.kill()
        until(lambda: not peer.client.is_connected())
        broker.start()
        until(peer.client.is_connected)
        peer.send("asr/a", "hello", END)
        assert " ".join(peer.texts("asr/a", turns=2)).split() == [*words, "hello"]


def test_mqtt_5_keeps_a_huge_payload_away(start_broker, start_service):
    broker = start_broker("max_packet_size 100000000")
    service = start_service(broker.url, "--protocol", "5")
    with closing(Peer(broker.port)) as peer:
        peer.send("asr/big", b"x" * (9 << 20))
        peer.send("asr/a", "hello\n\n")
        assert peer.texts("asr/a") == ["hello"]
    assert "asr/big" not in service.log.read_text()
