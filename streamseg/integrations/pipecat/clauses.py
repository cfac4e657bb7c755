"""A frame processor that turns transcriptions into clauses."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from pipecat.frames.frames import (
    DataFrame,
    EndFrame,
    Frame,
    InterimTranscriptionFrame,
    TranscriptionFrame,
    UserStoppedSpeakingFrame,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

from streamseg.errors import StreamsegError
from streamseg.events import Correction, Segment
from streamseg.integrations.checks import check_options
from streamseg.integrations.listening import Listener
from streamseg.integrations.pipecat.running import Running
from streamseg.segmenter import ModelSource


# Neither is a TextFrame, which a TTS service would speak and an aggregator would add to the context.
@dataclass
class ClauseFrame(DataFrame):
    """One of the user's clauses."""

    segment: Segment
    interruptible: bool = field(default=False, init=False)


@dataclass
class ClauseCorrectionFrame(DataFrame):
    """Replaces the clause with its segment's `index`. Only with `corrections=True`."""

    segment: Correction
    interruptible: bool = field(default=False, init=False)


class ClauseProcessor(Running, FrameProcessor):
    """Goes after the STT service. Passes every frame on, and pushes the user's clauses downstream.

    An interruption drops none of them: it stops the bot, and is often caused by the very words that are open here.
    """

    def __init__(self, model: ModelSource = None, *, name: str | None = None, **options: Any) -> None:
        check_options(options, "ClauseProcessor", "interim", "decisions", "turn_ends")
        # Direct mode has no queue, from which an interruption would drop transcriptions.
        super().__init__(name=name, enable_direct_mode=True)
        self._listener = Listener(model, options)

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, EndFrame) and self._task:
            self._listener.close()
            await asyncio.wait([self._task])
        await self.push_frame(frame, direction)
        if isinstance(frame, TranscriptionFrame | InterimTranscriptionFrame):
            self._listener.hear(frame.text, isinstance(frame, TranscriptionFrame), frame.user_id, frame.language)
        elif isinstance(frame, UserStoppedSpeakingFrame):
            self._listener.end_turn()

    async def _run(self) -> None:
        try:
            async for event in self._listener.events():
                if isinstance(event, Segment):
                    await self.push_frame(ClauseFrame(event))
                elif isinstance(event, Correction):
                    await self.push_frame(ClauseCorrectionFrame(event))
        except StreamsegError as error:
            await self.push_error(str(error), error, force_treat_as_permanent=True)
