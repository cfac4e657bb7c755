"""A user-turn stop strategy that waits longer after words that look unfinished."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any

from pipecat.frames.frames import (
    ErrorFrame,
    Frame,
    InterimTranscriptionFrame,
    STTMetadataFrame,
    TranscriptionFrame,
    VADUserStartedSpeakingFrame,
    VADUserStoppedSpeakingFrame,
)
from pipecat.processors.frame_processor import FrameDirection
from pipecat.turns.user_stop import BaseUserTurnStopStrategy

from streamseg.errors import OptionError, StreamsegError
from streamseg.integrations.checks import check_probability
from streamseg.integrations.listening import finished
from streamseg.integrations.loading import BackgroundModel
from streamseg.integrations.pipecat.running import Running
from streamseg.segmenter import ModelSource


@dataclass
class _Turn:
    """What has been heard of the user's turn. Times are on the loop's clock."""

    text: str = ""  # its finals
    interim: str = ""  # words whose final is still to come
    finalized: bool = False  # the STT service has said that nothing more is on its way
    transcribed_at: float = -inf
    voice_ended_at: float | None = None


class FinishedUserTurnStopStrategy(Running, BaseUserTurnStopStrategy):
    """Ends the turn after `min_delay` seconds of silence if its words look finished, and else after `max_delay`."""

    def __init__(
        self,
        model: ModelSource = None,
        *,
        threshold: float = 0.5,
        min_delay: float = 0.5,
        max_delay: float = 3.0,
        **kwargs: Any,
    ) -> None:
        if not 0 <= min_delay <= max_delay < inf:
            raise OptionError(f"min_delay must be from 0 to a finite max_delay, not {min_delay} and {max_delay}")
        super().__init__(**kwargs)
        self._threshold, self._min_delay, self._max_delay = check_probability(threshold), min_delay, max_delay
        self._model = BackgroundModel(model)
        self._turn = _Turn()
        self._speaking = False
        self._stt_latency = 0.0
        self._due: float | None = None
        self._changed = asyncio.Event()

    @property
    def decision_scheduled(self) -> bool:
        return self._due is not None

    async def handle_user_turn_started(self) -> None:
        self._turn = _Turn()
        self._changed.set()

    async def handle_user_turn_stopped(self) -> None:
        self._turn, self._speaking = _Turn(), False
        self._changed.set()

    async def process_frame(self, frame: Frame) -> None:
        turn, now = self._turn, asyncio.get_running_loop().time()
        if isinstance(frame, STTMetadataFrame):
            self._stt_latency = frame.ttfs_p99_latency
            return
        if isinstance(frame, VADUserStartedSpeakingFrame):
            self._speaking, turn.finalized = True, False
        elif isinstance(frame, VADUserStoppedSpeakingFrame):
            self._speaking, turn.voice_ended_at = False, now - frame.stop_secs
        elif isinstance(frame, TranscriptionFrame):
            turn.text += " " + frame.text
            turn.interim, turn.finalized, turn.transcribed_at = "", frame.finalized, now
        elif isinstance(frame, InterimTranscriptionFrame) and frame.text.strip() != turn.interim:
            turn.interim, turn.finalized, turn.transcribed_at = frame.text.strip(), False, now
        else:
            return
        self._changed.set()

    async def _run(self) -> None:
        try:
            await self._decide()
        except StreamsegError as error:  # the controller's own timeout is left to end the turns
            await self.push_frame(ErrorFrame(str(error), exception=error), FrameDirection.UPSTREAM)

    async def _decide(self) -> None:
        """One task takes every decision, since frames come from several."""
        while True:
            self._changed.clear()
            self._due = await self._end_of_turn()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._due):
                    await self._changed.wait()
            if not self._changed.is_set():
                self._due = None
                await self.report_user_turn_stopped()
                await self._changed.wait()

    async def _end_of_turn(self) -> float | None:
        """When the turn ends if nothing more is heard."""
        turn = self._turn
        if self._speaking or not turn.text.strip():
            return None
        silent_since = turn.transcribed_at if turn.voice_ended_at is None else turn.voice_ended_at
        if turn.interim:  # only finals reach the LLM, so ending now would leave these words out of the turn
            return max(silent_since, turn.transcribed_at) + self._max_delay
        probability = await asyncio.to_thread(finished, await self._model.ready(), turn.text)
        delay = self._min_delay if probability >= self._threshold else self._max_delay
        if turn.voice_ended_at is not None and not turn.finalized:
            delay = max(delay, self._stt_latency)
        return silent_since + delay
