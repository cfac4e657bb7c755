"""NIST CTM: `file channel start duration word [confidence]`, one word per line."""

from typing import ClassVar

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Layout
from streamseg.inputs.words import check_length, tidy
from streamseg.limits import MAX_NAME_CHARS, MAX_TIME

HANDOVER_SECONDS = 2.0
_ALTERNATION = ("<ALT_BEGIN>", "<ALT>", "<ALT_END>")


class Ctm(Decoder):
    name: ClassVar[str] = "ctm"
    layout: ClassVar[Layout] = "lines"
    file: str = ""
    channels: dict[str, float] = {}  # of the current file, each with the end of its last word
    in_alternative: bool = False  # of a reference file's alternatives, only the first is speech

    def decode_text(self, text: str) -> list[Update]:
        rows = [_row(line.split()) for line in text.splitlines() if line.strip() and not line.lstrip().startswith(";;")]
        updates = []
        for file, channel, word in rows:
            if word.text.upper() in _ALTERNATION:
                self.in_alternative = word.text.upper() == "<ALT>"
            elif not self.in_alternative and word.text != "@":
                updates += self._hand_over(file, channel, word.start or 0.0)
                self.channels[channel] = word.end or 0.0
                updates.append(Update(tidy([word]), channel=channel))
        return updates

    def _hand_over(self, file: str, channel: str, start: float) -> list[Update]:
        """Ends the turns of channels that are over. Channels that overlap in time go on side by side."""
        if file != self.file:
            done, self.file, self.channels = self.channels, file, {}
            return [Update(end_of_turn=True, channel=other, end_of_channel=True) for other in done]
        if channel in self.channels:
            return []
        # A new channel that starts well before or after another's last word: the file is sorted by channel.
        over = [other for other, end in self.channels.items() if abs(start - end) > HANDOVER_SECONDS]
        return [Update(end_of_turn=True, channel=other) for other in over]


def _row(columns: list[str]) -> tuple[str, str, Word]:
    try:
        file, channel, begin, duration, text = columns[:5]
        start = None if begin == "*" else float(begin)
        end = None if start is None else round(start + float(duration), 6)
        if not (abs(start or 0) < MAX_TIME and abs(end or 0) < MAX_TIME) or len(file + channel) > MAX_NAME_CHARS:
            raise ValueError
    except ValueError:
        raise InputError("not a CTM line: expected file channel start duration word") from None
    check_length(text)
    return file, f"{file}/{channel}", Word(text, start, end)
