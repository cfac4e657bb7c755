"""Tells a repeated message from new words that happen to be the same."""

from itertools import islice

from msgspec import Struct

REPEAT_SECONDS = 5.0
KEPT_MESSAGES = 32  # per stream, however old, for redeliveries
MAX_RECENT_MESSAGES = 20_000
KEPT_PACKETS = 2048  # more than a broker has in flight


class Sequence(Struct, array_like=True):
    """One stream's latest messages with a `seq`."""

    last: int | None = None
    recent: dict[int, tuple[int, float]] = {}  # seq -> checksum, arrival by the wall clock
    prune_above: int = 2 * KEPT_MESSAGES

    def is_repeat(self, seq: int, checksum: int, redelivered: bool, now: float) -> bool:
        seen = self.recent.get(seq)
        return seen is not None and seen[0] == checksum and (redelivered or abs(now - seen[1]) < REPEAT_SECONDS)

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

    def latest(self) -> "Sequence":
        """The part worth saving."""
        return Sequence(self.last, dict(reversed(list(islice(reversed(self.recent.items()), KEPT_MESSAGES)))))


class Packets(Struct, array_like=True):
    """The session's latest packet ids. A broker redelivers under the same id, so this needs no `seq`."""

    newer: dict[int, int] = {}  # packet id -> checksum of topic and payload
    older: dict[int, int] = {}
    doubt: int = 0  # above 0 while the broker reuses ids too soon for them to prove anything

    def is_redelivery(self, packet_id: int, checksum: int, flagged: bool) -> bool:
        known = self.newer.get(packet_id, self.older.get(packet_id))
        if known is not None and not flagged:
            self.doubt = 3
        return flagged and known == checksum and not self.doubt

    def add(self, packet_id: int, checksum: int) -> None:
        self.newer[packet_id] = checksum
        if len(self.newer) >= KEPT_PACKETS:
            self.older, self.newer, self.doubt = self.newer, {}, max(0, self.doubt - 1)
