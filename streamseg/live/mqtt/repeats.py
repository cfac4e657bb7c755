"""Tells a repeated message from new words that happen to be the same."""

from collections.abc import Iterable
from itertools import islice
from math import inf

from msgspec import Struct

REPEAT_SECONDS = 5.0
UNACKNOWLEDGED_SECONDS = 1.0  # a publisher may not have seen the broker confirm its last messages before a crash
RECONNECT_SECONDS = 60.0  # and sends them again once it is back, which may be this much later than we are
KEPT_MESSAGES = 32  # per stream, however old, for redeliveries
MAX_RECENT_MESSAGES = 20_000
PACKET_IDS = 65_535
IN_FLIGHT_PACKETS = 1024  # more than a broker has in flight
REPLAY_PROOF = 3  # this many packets in a row do not match old ones by chance


class Outage(Struct):
    """The last time that the broker was out of reach, by the wall clock."""

    began: float = -inf
    ended: float = -inf

    def explains(self, first: float, again: float) -> bool:
        return 0 <= self.began - first < UNACKNOWLEDGED_SECONDS and again < self.ended + RECONNECT_SECONDS


class Sequence(Struct, array_like=True):
    """One stream's latest messages with a `seq`."""

    last: int | None = None
    recent: dict[int, tuple[int, float]] = {}  # seq -> checksum, arrival by the wall clock
    prune_above: int = 2 * KEPT_MESSAGES

    def is_repeat(self, seq: int, checksum: int, redelivered: bool, now: float, outage: Outage) -> bool:
        seen = self.recent.get(seq)
        if seen is None or seen[0] != checksum:
            return False
        return redelivered or abs(now - seen[1]) < REPEAT_SECONDS or outage.explains(seen[1], now)

    def add(self, seq: int, checksum: int, now: float) -> int:
        """Returns how many messages are missing before this one."""
        last, self.last = self.last, seq
        if last is not None and seq <= last and (seq in self.recent or seq <= min(self.recent, default=seq)):
            self.recent.clear()  # the publisher has started its count again
        self.recent[seq] = checksum, now
        if len(self.recent) > self.prune_above:
            entries = list(self.recent.items())[-MAX_RECENT_MESSAGES:]
            fresh = [entry for entry in entries[:-KEPT_MESSAGES] if now - entry[1][1] < REPEAT_SECONDS]
            self.recent = dict(fresh + entries[-KEPT_MESSAGES:])
            self.prune_above = 2 * len(self.recent)
        return 0 if last is None else max(0, seq - last - 1)

    def latest(self) -> Sequence:
        """The part worth saving."""
        return Sequence(self.last, dict(reversed(list(islice(reversed(self.recent.items()), KEPT_MESSAGES)))))


class Packets:
    """The session's packet ids. A broker redelivers under the same id, so this needs no `seq`.

    A broker that crashes goes back to its last save. It then redelivers what it had in flight, with the duplicate
    flag; delivers again what it had queued, without the flag; and gives new messages ids that we have seen.
    """

    def __init__(self) -> None:
        self.reuse = PACKET_IDS  # after how many packets the broker has lately used an id again
        self._checksums = [0] * (PACKET_IDS + 1)  # by id, of topic and payload
        self._places = [-PACKET_IDS] * (PACKET_IDS + 1)  # by id, what `_count` was
        self._count = 0
        self._opening = self._replaying = False  # the connection has brought nothing new; and only an old queue

    def new_connection(self) -> None:
        self._opening, self._replaying = True, False

    def look_ahead(self, packets: Iterable[tuple[int, int]]) -> None:
        """Takes the id and checksum of the packets that will be asked about next."""
        if self._opening and not self._replaying:
            first = dict(islice(packets, REPLAY_PROOF))
            self._replaying = len(first) == REPLAY_PROOF and all(
                map(self._is_known, first, first.values(), strict=True)
            )

    def is_repeat(self, packet_id: int, checksum: int, flagged: bool) -> bool:
        """A packet that is not a repeat is remembered."""
        if (flagged or self._replaying) and self._is_known(packet_id, checksum):
            return True
        place = self._places[packet_id]
        if not self._opening:
            self.reuse = min(self.reuse + 1, self._count - place, PACKET_IDS)
        elif self._count - place < self.reuse - IN_FLIGHT_PACKETS:  # the broker has gone back to here
            self._places = [earlier if earlier < place else -PACKET_IDS for earlier in self._places]
        self._opening = self._replaying = False
        self.add(packet_id, checksum)
        return False

    def add(self, packet_id: int, checksum: int) -> None:
        self._checksums[packet_id], self._places[packet_id] = checksum, self._count
        self._count += 1

    def _is_known(self, packet_id: int, checksum: int) -> bool:
        age = self._count - self._places[packet_id]
        return self._checksums[packet_id] == checksum and age < self.reuse - IN_FLIGHT_PACKETS
