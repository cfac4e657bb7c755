"""Which topics are input, and which filters to subscribe to."""

import re
from functools import lru_cache
from itertools import combinations

from streamseg.errors import InputError, OptionError
from streamseg.limits import MAX_TOPIC_BYTES, MAX_TOPIC_LEVELS

STATUS_ROOT, CARD_ROOT = "streamseg/status/", "streamseg/service/"
_SHARED = re.compile(r"\$share/[^/]+/|\$queue/")
_FILTER = re.compile(r"(?:(?:[^/+#]*|\+)/)*(?:[^/+#]*|\+|#)")


def check_name(option: str, name: str) -> None:
    """A fixed part of a topic that the service publishes to."""
    if not name or not name.isprintable() or name[0] == "$" or "+" in name or "#" in name or _too_long(name):
        raise OptionError(
            f"{option} {name!r:.60} cannot be part of a topic: it must be short, without + # or a leading $"
        )


def _too_long(topic: str) -> bool:
    return len(topic.encode()) > MAX_TOPIC_BYTES or topic.count("/") >= MAX_TOPIC_LEVELS


class Topics:
    def __init__(self, filters: tuple[str, ...], prefix: str, allow_shared: bool = False) -> None:
        self.prefix = prefix.rstrip("/") + "/"
        check_name("--out-prefix", self.prefix[:-1])
        shared = [text for text in filters if _SHARED.match(text)]
        if shared and not allow_shared:
            raise OptionError(
                f"--topic {shared[0]}: most brokers deal one topic's messages out among the sharers, which shreds its "
                "stream; partition topics instead (docs/scaling.md), or give --allow-shared if yours shares by topic"
            )
        self.filters = [unshared(text) for text in filters]
        for text in self.filters:
            if not text or not text.isprintable() or not _FILTER.fullmatch(text) or _too_long(text):
                raise OptionError(f"--topic {text!r:.60} is not a topic filter: + is a whole level, and # the last one")
            if text.startswith((self.prefix, STATUS_ROOT, CARD_ROOT)):
                raise OptionError(f"--topic {text} holds only streamseg's own output; change it or --out-prefix")
        self.subscriptions = shared + without_overlap([text for text in filters if text not in shared])
        self.is_input = lru_cache(maxsize=1 << 14)(self._is_input)

    def _is_input(self, topic: str) -> bool:
        if topic.startswith((self.prefix, STATUS_ROOT, CARD_ROOT)):
            return False
        if _too_long(topic):
            raise InputError(f"the topic is over the limit of {MAX_TOPIC_BYTES} bytes or {MAX_TOPIC_LEVELS} levels")
        return any(matches(text, topic) for text in self.filters)


def unshared(text: str) -> str:
    return text[found.end() :] if (found := _SHARED.match(text)) else text


def matches(text: str, topic: str) -> bool:
    return _merged(text, topic) == text


def overlap(first: str, second: str) -> bool:
    return _merged(first, second) is not None


def _merged(first: str, second: str) -> str | None:
    """The narrowest filter that covers both, or None if no topic matches both."""
    if first.startswith("$") != second.startswith("$"):
        return None
    levels: list[str] = []
    ours, theirs = first.split("/"), second.split("/")
    for index in range(max(len(ours), len(theirs))):
        pair = ours[index : index + 1] + theirs[index : index + 1]
        if "#" in pair:
            return "/".join([*levels, "#"])
        if len(pair) < 2 or (pair[0] != pair[1] and "+" not in pair):
            return None
        levels.append("+" if "+" in pair else pair[0])
    return "/".join(levels)


def without_overlap(filters: list[str]) -> list[str]:
    """A broker may send one copy of a message for each filter that it matches."""
    for first, second in combinations(filters, 2):
        if merged := _merged(first, second):
            return without_overlap([merged, *(text for text in filters if text not in (first, second))])
    return filters
