"""What the processor and the strategy share: one task each, for as long as their pipeline runs."""

import asyncio
from abc import abstractmethod
from typing import Any

from pipecat.utils.base_object import BaseObject


class Running(BaseObject):
    """Goes before Pipecat's own class among the bases."""

    _task: asyncio.Task[None] | None = None

    @abstractmethod
    async def _run(self) -> None: ...

    async def setup(self, setup: Any) -> None:
        await super().setup(setup)
        self._task = self.create_task(self._run())

    async def cleanup(self) -> None:
        await super().cleanup()  # type: ignore[no-untyped-call]
        if self._task:
            await self.cancel_task(self._task)
