"""Loads a model beside an event loop, which must go on carrying sound meanwhile."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from streamseg.models import load_model
from streamseg.models.base import Model
from streamseg.segmenter import ModelSource, Segmenter


class BackgroundModel:
    """Starts loading at once, on a thread. It needs no loop, so it can be made before there is one.

    With no source it readies the English model and gives None, so that each stream's language still decides.
    """

    def __init__(self, source: ModelSource) -> None:
        thread = ThreadPoolExecutor(1, "streamseg-load")
        self._loading = thread.submit(_load_and_warm, source)
        thread.shutdown(wait=False)

    async def ready(self) -> Model | None:
        if not self._loading.done():
            await asyncio.shield(asyncio.wrap_future(self._loading))  # one waiter's cancellation must spare the rest
        return self.wait()

    def wait(self) -> Model | None:
        return self._loading.result()


def _load_and_warm(source: ModelSource) -> Model | None:
    """Kernels compile on first use, which takes far longer than reading the file."""
    model = None if source is None else load_model(source)
    segmenter = Segmenter(model)
    for final in (False, True):
        segmenter.feed({"text": "so i called her and she said that it was fine", "final": final})
    segmenter.end_turn()
    return model
