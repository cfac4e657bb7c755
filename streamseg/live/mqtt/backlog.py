"""Makes a source that takes more than its share of time wait, so that it cannot starve the rest."""

from collections import deque

from streamseg.engine import SourceKey
from streamseg.errors import InputError
from streamseg.limits import MAX_WAITING_BYTES
from streamseg.live.mqtt.journal import Journal, Table
from streamseg.live.mqtt.records import Incoming, Slice

MESSAGE_BYTES = 200  # what a message costs beyond its payload, in memory

Waiting = Incoming | Slice


def _cost(item: Waiting) -> int:
    return MESSAGE_BYTES + len(item.payload if isinstance(item, Incoming) else item.updates)


def _table(item: Waiting) -> Table:
    return "waiting" if isinstance(item, Incoming) else "slices"


class Backlog:
    """A queue for each source that waits, kept in the journal too."""

    def __init__(self, journal: Journal, share: int) -> None:
        self.share = share  # bytes of payload per source and round, before its messages wait
        self.queues: dict[SourceKey, deque[tuple[int, Waiting]]] = {}
        self.size = 0
        self._journal = journal
        self._spent: dict[SourceKey, int] = {}
        self._sizes: dict[SourceKey, int] = {}
        self._last_row = 0

    def new_round(self) -> None:
        self._spent.clear()

    def holds_back(self, key: SourceKey, message: Incoming) -> bool:
        """Whether the message has been put in a queue instead of going on at once."""
        self._spent[key] = spent = self._spent.get(key, 0) + len(message.payload)
        if spent <= self.share and key not in self.queues:
            return False
        # Near the limit, what room is left is for the sources that have asked for little.
        if self.size + _cost(message) + self._sizes.get(key, 0) > 2 * MAX_WAITING_BYTES:
            raise InputError(f"the stream is more than the limit of {MAX_WAITING_BYTES >> 20} MiB ahead")
        self._append(key, message)
        return True

    def put_first(self, key: SourceKey, slices: list[Slice]) -> None:
        """Queues the rest of the message that was taken last."""
        for item in slices:
            self._append(key, item)
        if slices:
            self.queues[key].rotate(len(slices))

    def take(self) -> tuple[SourceKey, Waiting]:
        """Each source has its turn."""
        key = next(iter(self.queues))
        queue = self.queues.pop(key)
        row, item = queue.popleft()
        self._journal.delete(_table(item), row)
        self._count(key, -_cost(item))
        if queue:
            self.queues[key] = queue
        else:
            del self._sizes[key]
        return key, item

    def restore(self, key: SourceKey, row: int, item: Waiting) -> None:
        self._last_row = max(self._last_row, row)
        self.queues.setdefault(key, deque()).append((row, item))
        self._count(key, _cost(item))

    def _append(self, key: SourceKey, item: Waiting) -> None:
        self.restore(key, self._last_row + 1, item)
        self._journal.put(_table(item), self._last_row, item)

    def _count(self, key: SourceKey, size: int) -> None:
        self.size += size
        self._sizes[key] = self._sizes.get(key, 0) + size
