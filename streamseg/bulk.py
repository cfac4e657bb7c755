"""An engine that lets the model score a long text on other cores while it cuts. The events are the same."""

from streamseg.core.slicing import in_slices
from streamseg.engine import Engine, Source
from streamseg.events import Update, Word

FEWEST_WORDS = 2000  # that are worth starting threads for; no live speech brings so many at once
BATCH_WORDS = 50_000  # whose scores are held at once


class BulkEngine(Engine):
    def update(self, source: Source, updates: list[Update], now: float) -> None:
        if not _are_a_long_text(source, updates):
            super().update(source, updates, now)
            return
        cutter = (source.streams.get(None) or self._open(source, None)).cutter
        for batch in in_slices(updates, 0, BATCH_WORDS):
            with cutter.expecting(_steps(batch, cutter.in_turn)):
                super().update(source, batch, now)


def _are_a_long_text(source: Source, updates: list[Update]) -> bool:
    """Many final words for the source's plain channel, which revise no partial."""
    return (
        sum([len(update.words or ()) for update in updates]) >= FEWEST_WORDS
        and all(update.final and update.channel is None and not update.end_of_channel for update in updates)
        and not any(stream.open_partial_words for stream in source.streams.values())
    )


def _steps(updates: list[Update], in_turn: bool) -> list[Word | None]:
    """The words and turn ends that the model will read. The last word of an open turn is left to the stream's own
    context, which may have to take it back."""
    steps: list[Word | None] = []
    for update in updates:
        if update.words:
            steps += update.words
            in_turn = True
        if update.end_of_turn and in_turn:
            steps.append(None)
            in_turn = False
    return steps[:-1] if in_turn else steps
