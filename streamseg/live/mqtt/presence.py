"""What a service tells the broker about itself, and learns about other services. All of it is optional.

Besides its status, a service publishes a *card*. A service whose output is not JSON or msgpack names its output
topics there, so that others do not take that for speech. And a card under our own client id shows that another
service has the id too: the older names the newer on its card, and the newer stops on reading that.
"""

import time
from typing import NamedTuple

import msgspec
from msgspec import Struct

from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import log
from streamseg.live.mqtt.topics import CARD_ROOT, matches
from streamseg.output import printable

OFFLINE, ONLINE = b"offline", b"online"
MAX_CARD_BYTES, MAX_NEIGHBOURS = 1 << 16, 1000
UNANSWERED_LIMIT = 3
# Where cards do not get through, two services with one id show only in how they cut each other off.
FIGHT_CONNECTIONS, FIGHT_SECONDS = 8, 10.0


class Notice(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


class Card(Struct, omit_defaults=True):
    started: int  # microseconds, by its wall clock
    prefix: str = ""
    filters: list[str] = []
    rival: int = 0  # `started` of a newer service with the same client id
    connection: int = 0  # counts its greetings


class Presence:
    def __init__(self, config: Config, journal: Journal) -> None:
        self.enabled = True
        self.displaced = False  # another service has our client id, and we are the one to stop
        self.greeted = False  # this connection's card has come back, behind all that the broker had queued for us
        self._config, self._journal = config, journal
        self._card = Card(time.time_ns() // 1000)
        if config.output not in (None, "jsonl", "msgpack"):
            self._card.prefix, self._card.filters = config.topics.prefix, config.topics.filters
        self._neighbours = journal.fact("neighbours", dict[str, Card])  # those with plain output, by client id
        self._met: dict[str, int] = {}
        self._mentioned: set[str] = set()
        self._retains = self._ever_answered = self._cards_work = False
        self._unanswered = self._short_connections = 0

    def greeting(self, retains: bool) -> list[Notice]:
        """`retains` says that the broker has taken our retained will. Without one, `online` could become a lie."""
        self._retains, self.greeted = retains, False
        self._card.connection += 1
        if not self.enabled:
            return []
        if not retains:
            self._mention("status", "the broker refuses a last will; going on without a status")
            return [self._card_notice()]
        return [self._card_notice(), Notice(self._config.status_topic, ONLINE, True)]

    def farewell(self) -> list[Notice]:
        if self.displaced or not self.enabled:
            return []
        status = [Notice(self._config.status_topic, OFFLINE, True)] if self._retains else []
        return [Notice(CARD_ROOT + self._config.client_id, b"", self._retains), *status]

    def read(self, topic: str, payload: bytes) -> list[Notice]:
        """Takes a card, or the empty message that withdraws one. Returns our answer."""
        name = topic.removeprefix(CARD_ROOT)
        try:
            card = msgspec.json.decode(payload[:MAX_CARD_BYTES], type=Card)
        except ValueError, RecursionError:
            card = Card(0)
        if name == self._config.client_id:
            return self._read_own(card)
        if card.prefix and (name in self._neighbours or len(self._neighbours) < MAX_NEIGHBOURS):
            self._neighbours[name] = card
            self._journal.put("facts", "neighbours", self._neighbours)
        elif self._neighbours.pop(name, None):
            self._journal.put("facts", "neighbours", self._neighbours)
        # The broker has not kept our card for a newcomer.
        if self._card.prefix and not self._retains and self._met.get(name, 0) < card.started:
            if len(self._met) >= MAX_NEIGHBOURS:
                self._met.clear()
            self._met[name] = card.started
            return [self._card_notice()]
        return []

    def forget_neighbours(self) -> None:
        """Without our session we may have missed a withdrawal. The cards that still stand come again."""
        self._neighbours.clear()
        self._journal.put("facts", "neighbours", self._neighbours)

    def is_neighbours_output(self, topic: str) -> bool:
        for name, card in self._neighbours.items():
            if topic.startswith(card.prefix) and any(matches(text, topic[len(card.prefix) :]) for text in card.filters):
                self._mention(
                    CARD_ROOT + name, f"ignoring {card.prefix:.200}#, which {CARD_ROOT}{name:.200} answers on"
                )
                return True
        return False

    def answered(self, notice: Notice, refused: bool) -> None:
        self._ever_answered = True
        if refused and notice.topic == self._config.status_topic:
            self._mention("status", f"the broker refuses {notice.topic}; going on without a status")

    def unanswered(self) -> None:
        """The broker has hung up on a notice, or on the subscription to cards."""
        self._unanswered += 1
        if self._unanswered >= UNANSWERED_LIMIT and not self._ever_answered:
            self.enabled = False
            self._mention("status", "the broker hangs up on the topics under streamseg/; going on without a status")

    def cut_off(self, seconds: float | None) -> None:
        """A connection has ended after this long, for no known reason; None if there was a reason."""
        short = seconds is not None and seconds < FIGHT_SECONDS and not self._cards_work
        self._short_connections = self._short_connections + 1 if short else 0
        self.displaced |= self._short_connections >= FIGHT_CONNECTIONS

    def _read_own(self, card: Card) -> list[Notice]:
        ours = self._card
        self._cards_work |= card.started == ours.started
        self.greeted |= (card.started, card.connection) == (ours.started, ours.connection)
        self.displaced |= card.rival == ours.started
        if card.started <= max(ours.started, ours.rival):
            return []
        ours.rival = card.started
        return [self._card_notice()]

    def _card_notice(self) -> Notice:
        return Notice(CARD_ROOT + self._config.client_id, msgspec.json.encode(self._card), self._retains)

    def _mention(self, subject: str, text: str) -> None:
        if subject not in self._mentioned and len(self._mentioned) < MAX_NEIGHBOURS:
            self._mentioned.add(subject)
            log.warning("%s", printable(text.replace("\n", " ")))
