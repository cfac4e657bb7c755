"""A turn detector that reads the user's words."""

import asyncio
from collections.abc import Collection

from livekit.agents import LanguageCode, llm

from streamseg.integrations.checks import check_probability
from streamseg.integrations.listening import finished
from streamseg.integrations.loading import BackgroundModel
from streamseg.languages.codes import ENGLISH, LANGUAGES
from streamseg.models.base import Model
from streamseg.segmenter import ModelSource


class TurnDetector:
    """Makes a session wait its `max_delay`, rather than its `min_delay`, while the user's words look unfinished."""

    def __init__(
        self, model: ModelSource = None, *, threshold: float = 0.5, languages: Collection[str] | None = None
    ) -> None:
        self._threshold = check_probability(threshold)
        self._name = model.name if isinstance(model, Model) else str(model or "auto")
        if languages is None:
            languages = LANGUAGES[:-1] if self._name in ("auto", "multi") else [ENGLISH]
        self._languages = {LanguageCode(language).language for language in languages}
        self._model = BackgroundModel(model)

    @property
    def model(self) -> str:
        return self._name

    @property
    def provider(self) -> str:
        return "streamseg"

    async def unlikely_threshold(self, language: LanguageCode | None) -> float | None:
        return self._threshold

    async def supports_language(self, language: LanguageCode | None) -> bool:
        return not language or LanguageCode(language).language in self._languages

    async def predict_end_of_turn(self, chat_ctx: llm.ChatContext, *, timeout: float | None = None) -> float:
        said = [item for item in chat_ctx.items if item.type == "message" and item.role in ("user", "assistant")]
        turn = said[-1].text_content if said and said[-1].role == "user" else None
        async with asyncio.timeout(timeout):
            return await asyncio.to_thread(finished, await self._model.ready(), turn or "")
