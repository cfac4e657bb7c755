"""A sentence tokenizer, which cuts a reply for a TTS as it is written."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from itertools import islice
from typing import Any

from livekit.agents import tokenize, utils
from livekit.agents.tokenize import TokenData

from streamseg.events import Event, Segment
from streamseg.fragments import word_spans
from streamseg.integrations.checks import check_options
from streamseg.integrations.loading import BackgroundModel
from streamseg.segmenter import ModelSource, Segmenter


class SentenceTokenizer(tokenize.SentenceTokenizer):
    """Cuts a reply for a TTS. With `retain_format`, each piece keeps the white space before it."""

    def __init__(self, model: ModelSource = None, *, retain_format: bool = False, **options: Any) -> None:
        check_options(options, "SentenceTokenizer", "punctuate", "drop_fillers", "interim", "decisions", "turn_ends")
        self._model, self._retain_format = BackgroundModel(model), retain_format
        self._options: dict[str, Any] = {"unit": "sentence"} | options

    def tokenize(self, text: str, *, language: str | None = None) -> list[str]:
        """Unlike a stream, this has to block if the model is still loading."""
        pieces = _Pieces(Segmenter(self._model.wait(), **self._options), self._retain_format)
        return pieces.write(text) + pieces.flush()

    def stream(self, *, language: str | None = None) -> _SentenceStream:
        return _SentenceStream(self._tokens)

    async def _tokens(self, fragments: AsyncIterable[str | None]) -> AsyncGenerator[TokenData]:
        """None is a flush. No timer runs, since a slow language model is not a speaker's silence."""
        pieces = _Pieces(Segmenter(await self._model.ready(), **self._options), self._retain_format)
        segment_id = utils.shortuuid()
        async for fragment in fragments:
            for piece in pieces.flush() if fragment is None else pieces.write(fragment):
                yield TokenData(segment_id, piece)
            if fragment is None:
                segment_id = utils.shortuuid()


class _Pieces:
    """Cuts the text itself where its segments end, so that its line breaks reach the TTS and the transcript."""

    def __init__(self, segmenter: Segmenter, retain_format: bool) -> None:
        self._segmenter, self._retain_format = segmenter, retain_format
        self._open = ""

    def write(self, fragment: str) -> list[str]:
        self._open += fragment
        return self._cut(self._segmenter.write(fragment))

    def flush(self) -> list[str]:
        return self._cut(self._segmenter.end_turn())

    def _cut(self, events: list[Event]) -> list[str]:
        pieces, words, start = [], word_spans(self._open), 0
        for event in events:
            if isinstance(event, Segment):
                _, end = next(islice(words, event.last - event.first, None))
                pieces.append(self._open[start:end] if self._retain_format else event.text)
                start = end
        self._open = self._open[start:]
        return pieces


class _SentenceStream(tokenize.SentenceStream):
    """Text waits in a channel until tokens are asked for, so `push_text` never waits for the model."""

    def __init__(self, cut: Callable[[AsyncIterable[str | None]], AsyncGenerator[TokenData]]) -> None:
        super().__init__()
        self._fragments = utils.aio.Chan[str | None]()
        self._tokens = cut(self._fragments)
        self._abandoned = False

    @property
    def closed(self) -> bool:
        return self._fragments.closed

    def push_text(self, text: str) -> None:
        self._send(text)

    def flush(self) -> None:
        self._send(None)

    def end_input(self) -> None:
        self.flush()
        self._fragments.close()

    async def aclose(self) -> None:
        """As at an interruption: what has not been read is dropped."""
        self._abandoned = True
        self._fragments.close()

    async def __anext__(self) -> TokenData:
        token = await anext(self._tokens)
        if self._abandoned:
            raise StopAsyncIteration
        return token

    def _send(self, fragment: str | None) -> None:
        if self.closed:
            raise RuntimeError("the sentence stream is closed")
        self._fragments.send_nowait(fragment)
