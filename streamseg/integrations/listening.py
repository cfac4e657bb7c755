"""What both frameworks ask of a user's transcripts: their clauses, and whether the turn is over."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from streamseg.errors import OptionError
from streamseg.events import Event, Word
from streamseg.inputs.phrases import respelled
from streamseg.inputs.words import tidy
from streamseg.integrations.loading import BackgroundModel
from streamseg.limits import MAX_WORD_CHARS
from streamseg.live.iterate import segment_stream
from streamseg.models.base import Model
from streamseg.segmenter import ModelSource, Segmenter
from streamseg.writing.spacing import split_words

LAST_WORDS, LAST_CHARS = 200, MAX_WORD_CHARS  # of a turn; earlier ones say nothing about its end


class Listener:
    """Takes transcripts without ever waiting, even while the model loads, and runs the timers between them."""

    def __init__(self, model: ModelSource, options: dict[str, Any]) -> None:
        self._model = BackgroundModel(model)
        # An agent cannot take back what it has done with a clause, so guessed words wait unless it asks for them.
        self._options: dict[str, Any] = {"corrections": False} | options
        self._inbox: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._closed = False

    def hear(
        self, text: str, final: bool, speaker: str | None, language: str | None, timed: Sequence[Word] = ()
    ) -> None:
        """A bad transcript raises InputError here, and leaves the stream going. The text gives the spelling."""
        words = respelled(text, tidy(list(timed)))
        message: dict[str, Any] = {"text": text, "final": final, "speaker": speaker or None, "language": language}
        if timed:
            message["words"] = [{"word": word.text, "start": word.start, "end": word.end} for word in words]
        self._send(message)

    def end_turn(self) -> None:
        # Not final: the last guess's final may still be on its way, and must not be taken for new speech.
        self._send({"end_of_turn": True, "final": False})

    def close(self) -> None:
        """The open words come out, and `events` ends."""
        self._send(None)
        self._closed = True

    async def events(self) -> AsyncGenerator[Event]:
        try:
            async with aclosing(segment_stream(self._messages(), await self._model.ready(), **self._options)) as events:
                async for event in events:
                    yield event
        finally:
            self._closed = True

    def _send(self, message: dict[str, Any] | None) -> None:
        if not self._closed:
            self._inbox.put_nowait(message)

    async def _messages(self) -> AsyncIterator[dict[str, Any]]:
        while message := await self._inbox.get():
            yield message


def finished(model: Model | None, turn: str) -> float:
    """The probability that a turn is over after this text."""
    segmenter = Segmenter(model)
    segmenter.feed({"words": split_words(turn[-LAST_CHARS:])[-LAST_WORDS:]})
    if (probability := segmenter.finished) is None:
        raise OptionError(f"model {model and model.name} cannot tell whether a speaker has finished; use en")
    return probability
