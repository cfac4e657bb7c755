"""Turns an STT's speech events into clauses."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing
from math import isfinite
from typing import Any

from livekit.agents import stt, utils

from streamseg.errors import InputError
from streamseg.events import Event, Word
from streamseg.integrations.listening import Listener
from streamseg.segmenter import ModelSource

logger = logging.getLogger(__name__)

_IS_FINAL = {
    stt.SpeechEventType.INTERIM_TRANSCRIPT: False,
    stt.SpeechEventType.PREFLIGHT_TRANSCRIPT: False,
    stt.SpeechEventType.FINAL_TRANSCRIPT: True,
}


async def segment_speech(
    speech: AsyncIterable[stt.SpeechEvent], model: ModelSource = None, *, stt_turns: bool = False, **options: Any
) -> AsyncGenerator[Event]:
    """Yields the clauses of an STT stream. `END_OF_SPEECH` may be a mere pause, and ends the turn with `stt_turns`."""
    listener = Listener(model, options)

    async def read() -> None:
        try:
            async for heard in speech:
                _hear(listener, heard, stt_turns)
        finally:
            listener.close()

    reading = asyncio.create_task(read())
    try:
        async with aclosing(listener.events()) as events:
            async for event in events:
                yield event
        await reading
    finally:
        await utils.aio.cancel_and_wait(reading)


async def with_clauses(
    speech: AsyncIterable[stt.SpeechEvent],
    on_clause: Callable[[Event], object],
    model: ModelSource = None,
    **options: Any,
) -> AsyncGenerator[stt.SpeechEvent]:
    """For an agent's `stt_node`: passes the speech on, and gives `on_clause` the events of `segment_speech`."""
    if inspect.iscoroutinefunction(on_clause):
        raise TypeError("on_clause must be a plain function; start a task from it, or fill a queue")
    copies = utils.aio.Chan[stt.SpeechEvent]()

    @utils.log_exceptions(logger=logger)
    async def deliver() -> None:
        async for event in segment_speech(copies, model, **options):
            try:
                on_clause(event)
            except Exception:
                logger.exception("on_clause failed")

    delivering = asyncio.create_task(deliver())
    try:
        async for heard in speech:
            if not delivering.done():
                copies.send_nowait(heard)
            yield heard
    finally:
        copies.close()  # the open words come out however the speech ends
        await delivering


def _hear(listener: Listener, event: stt.SpeechEvent, stt_turns: bool) -> None:
    if event.type in _IS_FINAL and event.alternatives:
        best = event.alternatives[0]
        # The text is the authority: the timed words often lack its capitals and marks.
        timed = [
            Word(str(word), float(word.start_time), float(word.end_time))
            for word in best.words or ()
            if utils.is_given(word.start_time) and utils.is_given(word.end_time)
            if isfinite(word.start_time + word.end_time)
        ]
        try:
            listener.hear(best.text, _IS_FINAL[event.type], best.speaker_id, str(best.language or ""), timed)
        except InputError as error:
            logger.warning("skipped a transcript: %s", error)
    elif event.type == stt.SpeechEventType.END_OF_SPEECH and stt_turns:
        listener.end_turn()
