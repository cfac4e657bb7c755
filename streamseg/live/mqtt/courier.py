"""Decides what to publish next, and finds out what the broker will not take. Knows nothing of the network.

MQTT 5 says what is too large or forbidden. On MQTT 3.1.1 a broker only hangs up, so the oldest message in flight
becomes the suspect. It goes alone on the next connection, and is given up on if that keeps ending there.
"""

from collections import deque
from collections.abc import Callable
from math import inf

from streamseg.errors import ServiceError
from streamseg.live.mqtt.connection import Terms
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import Metrics
from streamseg.live.mqtt.outbox import Outbox
from streamseg.live.mqtt.presence import Notice, Presence
from streamseg.live.mqtt.records import Outgoing

MAX_IN_FLIGHT = 256
HEADER_BYTES = 10  # the most that a packet adds to its topic and payload
SMALL_BYTES = 512  # no broker's size limit is this low
# Connections lost in a row. Unless the event is the largest yet, a bad network is the likelier cause.
STRIKES_IF_LARGE, STRIKES_IF_SMALL = 3, 8
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 60.0, 86_400.0  # each try may cost a connection
FORBIDDEN = {135: "not authorised", 144: "invalid topic", 149: "too large", 153: "invalid payload"}

Send = Callable[[str, bytes, int, bool], int]  # topic, payload, QoS, retain -> packet id


class Courier:
    def __init__(self, outbox: Outbox, presence: Presence, journal: Journal, metrics: Metrics, prefix: str) -> None:
        self._outbox, self._presence, self._journal, self._metrics = outbox, presence, journal, metrics
        self._prefix = prefix
        self._prefix_works = journal.fact("working prefix", str) == prefix
        self._send: Send | None = None
        self._terms, self._qos = Terms(), 0
        self._notices: deque[Notice] = deque()
        self._in_flight: dict[int, Outgoing | Notice] = {}  # by packet id, oldest first
        self._window = MAX_IN_FLIGHT
        self._suspect: Outgoing | None = None
        self._strikes = self._largest_delivered = 0
        self._too_large = inf  # as shown by hanging up
        self._retrying = dict(outbox.aside)  # those set aside that have not been refused again
        self._retry_seconds, self._retried_at = FIRST_RETRY_SECONDS, 0.0

    @property
    def idle(self) -> bool:
        return not (self._send and (self._in_flight or self._notices or self._outbox))

    def start(self, send: Send, terms: Terms, qos: int) -> None:
        self._send, self._terms, self._qos = send, terms, min(qos, terms.qos)
        self._outbox.start_again(self._retrying.values())

    def announce(self, notices: list[Notice]) -> None:
        self._notices += notices

    def retry_aside(self, now: float) -> None:
        """Offers the broker what it has refused, at growing intervals."""
        if not (self._outbox.aside and self._retried_at):
            self._retry_seconds, self._retried_at = FIRST_RETRY_SECONDS, now
        elif now - self._retried_at >= self._retry_seconds:
            self._retry_seconds, self._retried_at = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS), now
            self._too_large = inf
            for number in sorted(self._outbox.aside.keys() - self._retrying.keys()):
                self._retrying[number] = self._outbox.aside[number]
                self._outbox.queue(self._retrying[number])

    def send_due(self) -> None:
        """Sends all that the broker has room for."""
        send, in_flight, terms = self._send, self._in_flight, self._terms
        while send and len(in_flight) < min(self._window, terms.in_flight):
            if self._notices:
                notice = self._notices.popleft()
                in_flight[send(notice.topic, notice.payload, terms.qos, notice.retain)] = notice
            elif not (event := self._outbox.next_unsent()):
                break
            elif (size := self._size(event)) > terms.packet_bytes or size >= self._too_large:
                self._give_up(event, "too large")
            else:
                in_flight[send(self._prefix + event.topic, event.payload, self._qos, False)] = event

    def answered(self, packet_id: int, code: int) -> None:
        """Raises ConnectionError if the broker cannot take the event for now, so that it is sent again in order."""
        message = self._in_flight.get(packet_id)
        if isinstance(message, Outgoing) and code >= 128 and code not in FORBIDDEN:
            raise ConnectionError(f"it could not take our output (reason code {code})")
        self._in_flight.pop(packet_id, None)
        if isinstance(message, Notice):
            self._presence.answered(message, refused=code >= 128)
        elif message:
            self._window = min(self._window + 1, MAX_IN_FLIGHT)
            if code < 128:
                self._delivered(message)
            elif self._give_up(message, FORBIDDEN[code]) and not self._prefix_works:
                raise ServiceError(
                    f"the broker refused our output on {self._prefix}: {FORBIDDEN[code]}; the journal keeps it"
                )

    def lost(self) -> bool:
        """The connection has ended. Returns whether something that we sent may be the cause."""
        if not self._send:
            self._notices.clear()
            return True
        oldest, alone = next(iter(self._in_flight.values()), None), len(self._in_flight) == 1
        self._send = None
        self._in_flight.clear()
        self._notices.clear()
        if oldest is None:
            return False
        self._window = 1
        if isinstance(oldest, Notice):
            self._presence.unanswered()
            return True
        self._strikes = (self._strikes if oldest is self._suspect else 0) + 1
        self._suspect, size = oldest, self._size(oldest)
        large = size > max(SMALL_BYTES, self._largest_delivered)
        limit = 1 if oldest.number in self._retrying else STRIKES_IF_LARGE if large else STRIKES_IF_SMALL
        if alone and self._strikes >= limit:
            self._give_up(oldest, "it hangs up on it, probably for its size" if large else "it hangs up on it")
            if large:
                self._too_large = size
        return True

    def _size(self, event: Outgoing) -> int:
        return HEADER_BYTES + len((self._prefix + event.topic).encode()) + len(event.payload)

    def _delivered(self, event: Outgoing) -> None:
        self._outbox.settle(event)
        self._retrying.pop(event.number, None)
        self._largest_delivered = max(self._largest_delivered, self._size(event))
        if not self._prefix_works:
            self._prefix_works = True
            self._journal.put("facts", "working prefix", self._prefix)

    def _give_up(self, event: Outgoing, reason: str) -> bool:
        """Returns whether this is the first time for the event."""
        first = self._retrying.pop(event.number, None) is None
        if first:
            self._outbox.set_aside(event)
        self._metrics.warn(
            self._prefix + event.topic,
            f"the broker refuses an event of {len(event.payload)} bytes ({reason}); it is set aside in the journal",
        )
        return first
