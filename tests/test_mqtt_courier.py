"""What is published next, and what is given up on, without a broker."""

from contextlib import closing

import pytest

from streamseg.errors import ServiceError
from streamseg.live.mqtt import courier, outbox
from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.connection import Terms
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import Metrics
from streamseg.live.mqtt.presence import Presence
from streamseg.live.mqtt.records import Outgoing
from streamseg.live.mqtt.topics import Topics


class Link:
    """A courier, and a broker that hangs up on what it does not like."""

    def __init__(self, journal):
        self.outbox, self.delivered, self.connections = outbox.Outbox(journal), [], 0
        presence = Presence(Config([], Topics(("#",), "out"), "id", journal.path), journal)
        self.courier = courier.Courier(self.outbox, presence, journal, Metrics(), "out/")

    def add(self, *payloads):
        self.outbox.add([Outgoing(self.outbox.last_number + n, "a", data) for n, data in enumerate(payloads, 1)])

    def connect(self, hangs_up=lambda payload: False):
        """Returns whether everything was settled."""
        sent, self.connections = [], self.connections + 1
        self.courier.start(lambda topic, payload, *_: sent.append(payload) or len(sent), Terms(), 1)
        self.courier.send_due()
        for packet_id, payload in enumerate(sent, 1):
            if hangs_up(payload):
                self.courier.lost()
                return False
            self.delivered.append(payload)
            self.courier.answered(packet_id, 0)
            self.courier.send_due()
        return True


@pytest.fixture
def link(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        yield Link(journal)


def test_a_size_limit_is_learnt_once_and_tried_again_later(link):
    link.add(b"one", b"x" * 5000, b"two", b"y" * 6000, b"z" * 3000)
    while not link.connect(lambda payload: len(payload) > 4096):
        pass
    assert (link.delivered, link.connections) == ([b"one", b"two", b"z" * 3000], courier.STRIKES_IF_LARGE + 1)
    for now in (1, 2 + courier.FIRST_RETRY_SECONDS):
        link.courier.retry_aside(now)
    assert link.connect()
    assert (link.delivered[3:], link.outbox.aside) == ([b"x" * 5000, b"y" * 6000], {})


def test_a_bad_network_keeps_small_events_in_order(link):
    link.add(b"one", b"two")
    for _ in range(courier.STRIKES_IF_SMALL - 1):
        link.connect(lambda payload: True)
    assert (link.connect(), link.delivered) == (True, [b"one", b"two"])


def test_a_small_event_that_always_ends_the_connection_blocks_nothing(link):
    link.add(b"forbidden", b"two")
    while not link.connect(lambda payload: payload == b"forbidden"):
        pass
    assert (link.delivered, list(link.outbox.aside)) == ([b"two"], [1])


def test_too_much_refused_output_stops_the_service_and_is_kept(link, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_ASIDE_BYTES", 1000)
    link.add(b"x" * 600, b"y" * 600)
    link.courier.start(pytest.fail, Terms(packet_bytes=100), 1)
    with pytest.raises(ServiceError, match="the journal keeps it"):
        link.courier.send_due()
    assert (list(link.outbox.aside), link.outbox.delivered) == ([1], 1)
