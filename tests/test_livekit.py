"""The LiveKit adapters, alone and in a real session with a scripted STT, LLM and TTS."""

# ruff: noqa: E402
import asyncio
import random
from contextlib import asynccontextmanager

import pytest
from agents import CUT_OFF, REPLY, WHOLE, SlowModel, needs, no_network, threshold_between, until  # noqa: F401
from helpers import corrected, texts

from streamseg import OptionError, load_model, split

needs("livekit.agents")

from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, llm, stt, tts, utils
from livekit.agents.types import TimedString
from livekit.agents.voice import io

from streamseg.integrations.livekit import SentenceTokenizer, TurnDetector, segment_speech, with_clauses

STORY = "so i called her and she said that it was fine"
SENTENCES = ["Of course I can do that for you.", "What time would you like to come?"]
END_OF_SPEECH = stt.SpeechEvent(stt.SpeechEventType.END_OF_SPEECH)
NEVER = 1000.0


def interim(text, kind=stt.SpeechEventType.INTERIM_TRANSCRIPT, **details):
    return stt.SpeechEvent(kind, alternatives=[stt.SpeechData("en-US", text, **details)])


def final(text, **details):
    return interim(text, stt.SpeechEventType.FINAL_TRANSCRIPT, **details)


async def speaking(*events):
    for event in events:
        if isinstance(event, Exception):
            raise event
        yield event


async def segmented(*events, **options):
    return [event async for event in segment_speech(speaking(*events), **options)]


# Speech events


async def test_by_default_no_guess_comes_out_before_its_final():
    usage = stt.SpeechEvent(stt.SpeechEventType.RECOGNITION_USAGE)
    preflight = interim("so i cold her and she said that it was", stt.SpeechEventType.PREFLIGHT_TRANSCRIPT)
    events = await segmented(usage, interim("so i"), preflight, final(STORY), interim("see you"))
    assert " ".join(event.text for event in events) == STORY + " see you"


async def test_corrections_on_request():
    events = await segmented(interim("so i called him and she said that it"), final(STORY), corrections=True)
    assert (texts(events)[0], corrected(events)) == ("so i called him", STORY.split())


async def test_times_and_speakers_come_with_the_text_as_written():
    words = [TimedString("good", 1.0, 1.5), TimedString("morning", 1.5, 2.0)]
    events = await segmented(
        final("Good morning!", words=words, speaker_id="A"),
        final("Hello to you.", words=words, speaker_id="B"),
        final("Thanks.", words=[TimedString("thanks")], speaker_id="A"),
    )
    assert [(event.text, event.speaker, event.start, event.end) for event in events] == [
        ("Good morning!", "A", 1.0, 2.0),
        ("Hello to you.", "B", None, None),
        ("Thanks.", "A", None, None),
    ]


async def test_timed_words_time_a_text_without_spaces():
    words = [TimedString("今天", 1.0, 1.5), TimedString("下雨", 1.5, 2.0)]
    [event] = await segmented(final("今天下雨。", words=words))
    assert (event.text, event.start, event.end) == ("今天下雨。", 1.0, 2.0)


@pytest.mark.parametrize(("stt_turns", "expected"), [(False, ["i want the bill"]), (True, ["i want the", "bill"])])
async def test_end_of_speech(stt_turns, expected):
    events = await segmented(
        interim("i want the"), END_OF_SPEECH, final("i want the"), final("bill"), stt_turns=stt_turns
    )
    assert texts(events) == expected


async def test_a_bad_transcript_loses_nothing_else(caplog):
    events = await segmented(final("so i called her"), final("x" * 5000), final("and she said that it was fine"))
    assert (corrected(events), "longer than the limit" in caplog.text) == (STORY.split(), True)


async def test_the_open_words_come_out_when_the_stt_fails():
    events, clauses = [], []
    with pytest.raises(ConnectionError):
        async for event in with_clauses(speaking(final(CUT_OFF), ConnectionError()), clauses.append):
            events.append(event)
    assert ([event.alternatives[0].text for event in events], corrected(clauses)) == ([CUT_OFF], CUT_OFF.split())
    with pytest.raises(ConnectionError):
        await segmented(final(CUT_OFF), ConnectionError())


async def test_a_faulty_callback_stops_nothing(caplog):
    assert len([event async for event in with_clauses(speaking(final(STORY)), lambda clause: 1 / 0)]) == 1
    assert caplog.text.count("on_clause failed") == len(split(STORY))
    with pytest.raises(TypeError, match="plain function"):
        await anext(with_clauses(speaking(), asyncio.sleep))


# The tokenizer


async def streamed(tokenizer, fragments):
    stream = tokenizer.stream()
    for fragment in fragments:
        stream.push_text(fragment)
    stream.end_input()
    return [token.token async for token in stream]


@pytest.mark.parametrize("seed", range(10))
async def test_any_cutting_gives_the_same_sentences(seed):
    text = f" {REPLY}\n\nWe have:\n- soup\n-  fish, at $3.50.\r\nAsk Dr. Lee 🙂 about it"
    cuts = sorted(random.Random(seed).choices(range(len(text)), k=4 * seed))
    fragments = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    plain, retaining = SentenceTokenizer(), SentenceTokenizer(retain_format=True)
    assert await streamed(plain, fragments) == plain.tokenize(text) == split(text, unit="sentence")
    pieces = await streamed(retaining, fragments)
    assert ("".join(pieces), [" ".join(piece.split()) for piece in pieces]) == (text, plain.tokenize(text))


async def test_a_reply_without_spaces_is_cut_where_it_stands():
    sentences = ["我给她打了电话。", "她在用 iPhone 看天气。", "\n你看到我的钥匙了吗？"]
    tokenizer = SentenceTokenizer(retain_format=True)
    assert await streamed(tokenizer, "".join(sentences)) == tokenizer.tokenize("".join(sentences)) == sentences


async def test_a_sentence_comes_out_early_and_a_flush_starts_a_segment():
    stream = SentenceTokenizer().stream()
    stream.push_text(REPLY)
    first = await anext(stream)
    stream.flush()
    stream.push_text("Bye")
    stream.end_input()
    second, third = [token async for token in stream]
    assert [first.token, second.token, third.token] == [*SENTENCES, "Bye"]
    assert first.segment_id == second.segment_id != third.segment_id


async def test_closing_a_stream_drops_its_text():
    tokenizer = SentenceTokenizer()
    stream = tokenizer.stream()
    stream.push_text(REPLY)
    await stream.aclose()
    assert ([token async for token in stream], stream.closed) == ([], True)
    with pytest.raises(RuntimeError):
        stream.push_text("more")
    assert await streamed(tokenizer, ["Sorry."]) == ["Sorry."]


def test_options_that_would_change_the_text_are_refused():
    with pytest.raises(OptionError, match="punctuate"):
        SentenceTokenizer(punctuate=True)


# The turn detector


async def test_the_detector_reads_the_users_last_message():
    detector, chat = TurnDetector(), llm.ChatContext()
    assert await detector.predict_end_of_turn(chat) == 1
    for role, text, finished in [("user", WHOLE, True), ("user", CUT_OFF, False), ("assistant", CUT_OFF, True)]:
        chat.add_message(role=role, content=text)
        assert (await detector.predict_end_of_turn(chat) > threshold_between()) is finished
    supported = [await detector.supports_language(code) for code in (None, "en-GB", "de", "hi")]
    assert supported == [True, True, True, False]


async def test_the_detector_serves_the_languages_of_a_loaded_model():
    assert await TurnDetector(load_model("multi")).supports_language("de")
    assert not await TurnDetector(load_model("en")).supports_language("de")


# A session


class ScriptedSTT(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=True))
        self.script = utils.aio.Chan()

    async def _recognize_impl(self, buffer, *, language, conn_options):
        raise NotImplementedError

    def stream(self, *, language=None, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        return self.Stream(stt=self, conn_options=conn_options)

    class Stream(stt.RecognizeStream):
        async def _run(self):
            async for event in self._stt.script:
                self._event_ch.send_nowait(event)


class ScriptedLLM(llm.LLM):
    """Writes REPLY three letters at a time, and ends it once `may_finish` is set."""

    def __init__(self):
        super().__init__()
        self.may_finish = asyncio.Event()

    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        return self.Stream(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)

    class Stream(llm.LLMStream):
        async def _run(self):
            for at in range(0, len(REPLY), 3):
                delta = llm.ChoiceDelta(role="assistant", content=REPLY[at : at + 3])
                self._event_ch.send_nowait(llm.ChatChunk(id="reply", delta=delta))
            await self._llm.may_finish.wait()


class SilentTTS(tts.TTS):
    def __init__(self):
        super().__init__(capabilities=tts.TTSCapabilities(streaming=False), sample_rate=16000, num_channels=1)
        self.spoken = []

    def synthesize(self, text, *, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        self.spoken.append(text)
        return self.Stream(tts=self, input_text=text, conn_options=conn_options)

    class Stream(tts.ChunkedStream):
        async def _run(self, output_emitter):
            output_emitter.initialize(request_id="audio", sample_rate=16000, num_channels=1, mime_type="audio/pcm")
            output_emitter.push(bytes(16000))


class Speaker(io.AudioOutput):
    def __init__(self):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False))
        self.playing = False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.playing = True

    def flush(self):
        self._stop(interrupted=False)

    def clear_buffer(self):
        self._stop(interrupted=True)

    def _stop(self, interrupted):
        super().flush()
        if self.playing:
            self.playing = False
            self.on_playback_finished(playback_position=0.5, interrupted=interrupted)


class Waiter(Agent):
    def __init__(self, model):
        super().__init__(instructions="Take bookings.")
        self.ears, self.mind, self.voice = ScriptedSTT(), ScriptedLLM(), SilentTTS()
        self.segmenter_model, self.clauses, self.turns = model, [], []

    def stt_node(self, audio, model_settings):
        speech = Agent.default.stt_node(self, audio, model_settings)
        return with_clauses(speech, self.clauses.append, self.segmenter_model)

    async def on_user_turn_completed(self, turn_ctx, new_message):
        self.turns.append(new_message.text_content)


@asynccontextmanager
async def running(threshold, model="en"):
    waiter = Waiter(model)
    session = AgentSession(
        stt=waiter.ears,
        llm=waiter.mind,
        tts=tts.StreamAdapter(tts=waiter.voice, sentence_tokenizer=SentenceTokenizer(model, retain_format=True)),
        vad=None,
        turn_handling={
            "turn_detection": TurnDetector(model, threshold=threshold),
            "endpointing": {"min_delay": 0.05, "max_delay": NEVER},
            "interruption": {"mode": "vad"},  # the other mode calls LiveKit's cloud
            "preemptive_generation": {"enabled": False},
        },
    )
    session.output.audio = Speaker()
    await session.start(waiter, record=False)
    try:
        yield waiter
    finally:
        waiter.mind.may_finish.set()
        await session.aclose()


async def test_a_conversation():
    async with running(threshold_between()) as waiter:
        waiter.mind.may_finish.set()
        waiter.ears.script.send_nowait(interim("i would like to cook"))
        waiter.ears.script.send_nowait(final(CUT_OFF))
        await asyncio.sleep(0.4)
        assert waiter.turns == []
        waiter.ears.script.send_nowait(final("weekend please"))
        await until(lambda: waiter.voice.spoken == SENTENCES)
        assert waiter.turns == [CUT_OFF + " weekend please"]
        await until(lambda: " ".join(texts(waiter.clauses)) == waiter.turns[0])
        assert waiter.clauses[-1].reason in ("silence", "timeout")


async def test_an_interrupted_reply_leaves_nothing_behind():
    async with running(threshold_between()) as waiter:
        waiter.ears.script.send_nowait(final(WHOLE))
        await until(lambda: waiter.voice.spoken)
        waiter.ears.script.send_nowait(final(WHOLE))
        await until(lambda: len(waiter.voice.spoken) == 2)
        waiter.mind.may_finish.set()
        await until(lambda: len(waiter.voice.spoken) == 3)
    assert waiter.voice.spoken == [SENTENCES[0], *SENTENCES]
    assert corrected(waiter.clauses) == WHOLE.split() * 2


async def test_the_session_runs_while_the_model_loads(tmp_path, monkeypatch):
    threshold, slow = threshold_between(), SlowModel(tmp_path, monkeypatch)
    async with running(threshold, slow.path) as waiter:
        transcribed = []
        waiter.session.on("user_input_transcribed", transcribed.append)
        waiter.mind.may_finish.set()
        waiter.ears.script.send_nowait(final(WHOLE))
        waiter.session.say("Good evening.")
        await until(lambda: transcribed)
        await slow.finish_loading()
        await until(lambda: waiter.voice.spoken[-2:] == SENTENCES)
    assert corrected(waiter.clauses) == WHOLE.split()
