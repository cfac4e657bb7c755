"""The Pipecat adapters in real pipelines, with a scripted STT, LLM and TTS."""

# ruff: noqa: E402
import asyncio
from contextlib import asynccontextmanager

import pytest
from agents import CUT_OFF, REPLY, WHOLE, SlowModel, needs, no_network, threshold_between, until  # noqa: F401
from helpers import corrected

from streamseg import OptionError

needs("pipecat")

from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.settings import STTSettings, TTSSettings
from pipecat.services.stt_service import STTService
from pipecat.services.tts_service import TTSService
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from streamseg.integrations.pipecat import (
    ClauseCorrectionFrame,
    ClauseFrame,
    ClauseProcessor,
    FinishedUserTurnStopStrategy,
)

STORY = "so i called her and she said that it was fine"
NEVER = 1000.0
LONG_ENOUGH = 0.4  # for a turn to end that wrongly would


class ScriptedSTT(STTService):
    async def run_stt(self, audio):
        yield None


class ScriptedLLM(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame):
            for reply in (frames.LLMFullResponseStartFrame(), frames.LLMTextFrame(REPLY)):
                await self.push_frame(reply)
            await self.push_frame(frames.LLMFullResponseEndFrame())
        else:
            await self.push_frame(frame, direction)


class SilentTTS(TTSService):
    def __init__(self):
        super().__init__(settings=TTSSettings(model=None, voice=None, language=None), stop_frame_timeout_s=0.1)
        self.spoken = []

    async def run_tts(self, text, context_id):
        self.spoken += text.split()
        yield frames.TTSAudioRawFrame(bytes(480), self.sample_rate, 1, context_id=context_id)


class Tap(FrameProcessor):
    def __init__(self):
        super().__init__()
        self.frames = []

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        self.frames.append(frame)
        await self.push_frame(frame, direction)

    def saw(self, *kinds):
        return [frame for frame in self.frames if isinstance(frame, kinds)]


class Bot:
    def __init__(self, clauses, stop, stt_latency):
        self.stt = ScriptedSTT(ttfs_p99_latency=stt_latency, settings=STTSettings(model=None, language=None))
        self.tap, self.tts, self.context, self.errors = Tap(), SilentTTS(), LLMContext(), []
        params = LLMUserAggregatorParams(
            user_turn_strategies=UserTurnStrategies(stop=[stop]), user_turn_stop_timeout=NEVER
        )
        user, assistant = LLMContextAggregatorPair(self.context, user_params=params)
        self.worker = PipelineWorker(Pipeline([self.stt, clauses, user, self.tap, ScriptedLLM(), self.tts, assistant]))
        self.worker.add_event_handler("on_pipeline_error", lambda worker, frame: self.errors.append(frame.error))

    async def interim(self, text):
        await self.stt.push_frame(frames.InterimTranscriptionFrame(text, "ann", ""))

    async def final(self, text, finalized=True):
        await self.stt.push_frame(frames.TranscriptionFrame(text, "ann", "", finalized=finalized))

    async def voice(self, speaking):
        """Waits for the frame to pass, since it overtakes transcriptions and an interruption follows it."""
        frame = frames.VADUserStartedSpeakingFrame() if speaking else frames.VADUserStoppedSpeakingFrame()
        await asyncio.sleep(0.05)
        await self.stt.push_frame(frame)
        await until(lambda: frame in self.tap.frames)
        await asyncio.sleep(0.05)

    async def still_listens(self):
        await asyncio.sleep(LONG_ENOUGH)
        return not self.turns

    @property
    def segments(self):
        return [frame.segment for frame in self.tap.saw(ClauseFrame, ClauseCorrectionFrame)]

    @property
    def words(self):
        return " ".join(segment.text for segment in self.segments)

    @property
    def turns(self):
        return [message["content"] for message in self.context.messages if message["role"] == "user"]


def strategy(model="en", **options):
    return FinishedUserTurnStopStrategy(
        model, **{"threshold": threshold_between(), "min_delay": 0.05, "max_delay": NEVER} | options
    )


@asynccontextmanager
async def running(clauses=None, stop=None, stt_latency=0.01):
    bot, runner = Bot(clauses or ClauseProcessor(), stop or strategy(), stt_latency), WorkerRunner(handle_sigint=False)
    await runner.add_workers(bot.worker)
    run = asyncio.create_task(runner.run())
    try:
        await until(lambda: bot.tap.saw(frames.STTMetadataFrame))
        yield bot
    finally:
        await bot.worker.queue_frame(frames.EndFrame())
        await asyncio.wait_for(run, 60)


async def test_a_conversation():
    async with running(ClauseProcessor(turn_timeout=0)) as bot:
        for count in (1, 2):
            await bot.voice(True)
            await bot.interim("i would like to cook")
            await bot.final(WHOLE)
            await bot.voice(False)
            await until(lambda: bot.tts.spoken == REPLY.split() * count)  # noqa: B023
            await until(lambda: bot.words.split() == WHOLE.split() * count)  # noqa: B023
    assert (bot.turns, bot.errors) == ([WHOLE, WHOLE], [])
    assert (bot.segments[-1].speaker, bot.segments[-1].reason) == ("ann", "turn_end")


async def test_an_interruption_drops_none_of_the_words_that_caused_it():
    async with running(stop=strategy(min_delay=NEVER)) as bot:
        await bot.final("so i called")
        await until(lambda: bot.tap.saw(frames.InterruptionFrame))
        await bot.final("her and she said")
        await bot.stt.push_frame(frames.InterruptionFrame())
        await bot.interim("that it was fine")
    assert bot.words == STORY


async def test_by_default_no_guess_comes_out_before_its_final():
    async with running() as bot:
        await bot.interim("so i cold her and she said that it")
        await bot.final(STORY)
    assert bot.words == STORY


async def test_corrections_have_a_frame_of_their_own():
    async with running(ClauseProcessor(corrections=True)) as bot:
        await bot.interim("so i called him and she said that it")
        await until(lambda: bot.segments)
        await bot.final(STORY)
    assert [frame.segment.text for frame in bot.tap.saw(ClauseCorrectionFrame)] == ["so i called her"]
    assert corrected(bot.segments) == STORY.split()


@pytest.mark.parametrize("corrections", [False, True])
async def test_a_final_that_comes_after_the_turn_is_not_doubled(corrections):
    async with running(ClauseProcessor(corrections=corrections)) as bot:
        await bot.interim(WHOLE)
        await bot.stt.push_frame(frames.UserStoppedSpeakingFrame())
        await bot.final(WHOLE)
    assert corrected(bot.segments) == WHOLE.split()


async def test_timers_run():
    async with running(ClauseProcessor(turn_timeout=0.2)) as bot:
        await bot.final(CUT_OFF)
        await until(lambda: bot.words == CUT_OFF)
        assert bot.segments[-1].reason == "timeout"


async def test_a_bad_transcription_loses_nothing_else():
    async with running() as bot:
        for text in ("so i called her", "x" * 5000, "and she said that it was fine"):
            await bot.final(text)
        await until(lambda: bot.errors)
    assert (bot.words, "longer than the limit" in bot.errors[0]) == (STORY, True)


@pytest.mark.parametrize("vad", [True, False])
async def test_unfinished_words_hold_the_turn_open(vad):
    async with running() as bot:
        for text in (CUT_OFF, "weekend please"):
            assert await bot.still_listens()
            if vad:
                await bot.voice(True)
            await bot.final(text)
            if vad:
                assert await bot.still_listens()
                await bot.voice(False)
        await until(lambda: bot.turns)
        assert bot.turns == [CUT_OFF + " weekend please"]


async def test_unfinished_words_end_the_turn_at_last():
    async with running(stop=strategy(max_delay=0.3)) as bot:
        await bot.final(CUT_OFF)
        await until(lambda: bot.turns == [CUT_OFF])


@pytest.mark.parametrize("sign", ["interim", "latency"])
async def test_the_turn_waits_for_words_that_are_on_their_way(sign):
    async with running(stop=strategy(threshold=0), stt_latency=NEVER if sign == "latency" else 0.01) as bot:
        await bot.voice(True)
        await bot.final(WHOLE, finalized=False)
        if sign == "interim":
            await bot.interim("at")
        await bot.voice(False)
        assert await bot.still_listens()
        await bot.final("at eight")
        await until(lambda: bot.turns)
        assert bot.turns == [WHOLE + " at eight"]


async def test_the_pipeline_runs_while_the_model_loads(tmp_path, monkeypatch):
    threshold, slow = threshold_between(), SlowModel(tmp_path, monkeypatch)
    async with running(ClauseProcessor(slow.path), FinishedUserTurnStopStrategy(slow.path, threshold=threshold)) as bot:
        await bot.final(WHOLE)
        await until(lambda: bot.tap.saw(frames.UserStartedSpeakingFrame))
        await slow.finish_loading()
        await until(lambda: bot.turns == [WHOLE] == [bot.words])


async def test_a_model_that_cannot_serve_is_reported():
    async with running(ClauseProcessor("missing.ssm"), strategy("paper")) as bot:
        await bot.final(WHOLE)
        await until(lambda: len(bot.errors) == 2)
    assert all(cause in " ".join(bot.errors) for cause in ("missing.ssm", "cannot tell"))


def test_bad_options_are_refused_at_once():
    with pytest.raises(OptionError, match="turn_ends"):
        ClauseProcessor(turn_ends=True)
    with pytest.raises(TypeError, match="max_wrods"):
        ClauseProcessor(max_wrods=5)
    with pytest.raises(OptionError, match="threshold"):
        FinishedUserTurnStopStrategy(threshold=50)
    with pytest.raises(OptionError, match="min_delay"):
        FinishedUserTurnStopStrategy(min_delay=5)
