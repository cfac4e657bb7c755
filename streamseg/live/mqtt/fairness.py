"""Makes a source that takes more than its share of time wait, so that it cannot starve the rest."""

from collections import deque
from collections.abc import Iterator

from streamseg.engine import SourceKey
from streamseg.errors import InputError
from streamseg.limits import MAX_WAITING_BYTES
from streamseg.live.mqtt.journal import Incoming

SHARE_BYTES = 32_768  # of payload per source and round, before its messages wait
MESSAGE_BYTES = 200  # what a message costs beyond its payload, in memory


class Backlog:
    def __init__(self) -> None:
        self.queues: dict[SourceKey, deque[tuple[int, Incoming]]] = {}
        self.size = 0
        self.changes: dict[int, Incoming | None] = {}  # for the journal's next commit
        self._spent: dict[SourceKey, int] = {}
        self._sizes: dict[SourceKey, int] = {}
        self._number = 0

    def new_round(self) -> None:
        self._spent.clear()

    def holds_back(self, key: SourceKey, message: Incoming) -> bool:
        """Whether the message has been put in a queue instead of going on at once."""
        cost = len(message.payload) + MESSAGE_BYTES
        self._spent[key] = spent = self._spent.get(key, 0) + len(message.payload)
        if spent <= SHARE_BYTES and key not in self.queues:
            return False
        # Near the limit, what room is left is for the sources that have asked for little.
        if self.size + cost + self._sizes.get(key, 0) > 2 * MAX_WAITING_BYTES:
            raise InputError(f"the stream is more than the limit of {MAX_WAITING_BYTES >> 20} MiB ahead")
        self.add(key, self._number + 1, message)
        self.changes[self._number] = message
        return True

    def add(self, key: SourceKey, number: int, message: Incoming) -> None:
        self._number = number
        self.queues.setdefault(key, deque()).append((number, message))
        self._count(key, len(message.payload) + MESSAGE_BYTES)

    def in_turn(self) -> Iterator[Incoming]:
        """Takes waiting messages, one from each source in turn."""
        while self.queues:
            key = next(iter(self.queues))
            queue = self.queues.pop(key)
            number, message = queue.popleft()
            self._count(key, -len(message.payload) - MESSAGE_BYTES)
            if queue:
                self.queues[key] = queue
            else:
                del self._sizes[key]
            self.changes[number] = None
            yield message

    def _count(self, key: SourceKey, size: int) -> None:
        self.size += size
        self._sizes[key] = self._sizes.get(key, 0) + size
