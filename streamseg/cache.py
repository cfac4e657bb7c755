"""A bounded memo keyed by word. A hit is one dict look-up, half the cost of `lru_cache`."""

from collections.abc import Callable

MAX_WORDS = 30_000
MAX_CHARS = 40


class WordCache[T](dict[str, T]):
    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, text: str) -> T:
        value = self._compute(text)
        if len(text) <= MAX_CHARS:
            if len(self) >= MAX_WORDS:
                self.clear()
            self[text] = value
        return value
