"""The events that are journalled but that the broker does not have yet."""

from collections import OrderedDict, deque
from collections.abc import Iterable

from streamseg.errors import ServiceError
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.records import Outgoing

MAX_ASIDE_BYTES = 64 << 20


class Outbox:
    """Each topic's events go in order, and the topics take turns. An event that is set aside holds up none."""

    def __init__(self, journal: Journal) -> None:
        self.aside = dict(journal.read("aside", Outgoing))
        self.last_number = 0
        self._journal = journal
        self._aside_bytes = sum(len(event.payload) for event in self.aside.values())
        self._pending: OrderedDict[int, Outgoing] = OrderedDict()
        self._unsent: OrderedDict[str, deque[Outgoing]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._pending)

    @property
    def delivered(self) -> int:
        """No event up to this number is still waiting."""
        return next(iter(self._pending), self.last_number + 1) - 1

    def add(self, events: Iterable[Outgoing]) -> None:
        for event in events:
            self.last_number = event.number
            if event.number not in self.aside:
                self._pending[event.number] = event
                self.queue(event)

    def queue(self, event: Outgoing) -> None:
        self._unsent.setdefault(event.topic, deque()).append(event)

    def start_again(self, first: Iterable[Outgoing]) -> None:
        """Every waiting event is to be sent, behind `first`."""
        self._unsent.clear()
        for event in (*first, *self._pending.values()):
            self.queue(event)

    def next_unsent(self) -> Outgoing | None:
        if not self._unsent:
            return None
        topic, queue = self._unsent.popitem(last=False)
        event = queue.popleft()
        if queue:
            self._unsent[topic] = queue
        return event

    def settle(self, event: Outgoing) -> None:
        """The broker has it."""
        self._pending.pop(event.number, None)
        if self.aside.pop(event.number, None):
            self._aside_bytes -= len(event.payload)
            self._journal.delete("aside", event.number)

    def set_aside(self, event: Outgoing) -> None:
        if self._aside_bytes + len(event.payload) > MAX_ASIDE_BYTES:
            raise ServiceError(
                f"the broker has refused more than the limit of {MAX_ASIDE_BYTES >> 20} MiB of output; "
                "the journal keeps it until the broker's access list or size limit lets it through"
            )
        self.aside[event.number] = self._pending.pop(event.number)
        self._aside_bytes += len(event.payload)
        self._journal.put("aside", event.number, event)
