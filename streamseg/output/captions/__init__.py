"""Segments in, SubRip or WebVTT out.

timeline.py   puts the words of every speaker on one clock that never goes back
layout.py     chooses where cues and lines end
timing.py     chooses when each cue is shown
markup.py     writes a cue in either format
"""

from itertools import groupby

from streamseg.events import Event, Segment
from streamseg.options import Options
from streamseg.output.captions import markup
from streamseg.output.captions.layout import lay_out
from streamseg.output.captions.timeline import Timeline
from streamseg.output.captions.timing import show_times


class CaptionWriter:
    """Each call writes all the words that it is given. The more it sees at once, the better it can shape them."""

    def __init__(self, name: str, options: Options) -> None:
        self._options = options
        self._format = markup.WebVtt() if name == "vtt" else markup.SubRip()
        self._header = self._format.header
        self._timeline = Timeline(options.line_width - self._format.speaker_width)
        self._shown_until = 0  # milliseconds

    def __call__(self, events: list[Event]) -> bytes:
        parts = [self._header]
        if words := self._timeline.place([event for event in events if isinstance(event, Segment)]):
            cues = lay_out(words, self._options, self._format.speaker_width)
            times = show_times(cues, self._options.reading_speed, self._shown_until)
            for cue, (start, end) in zip(cues, times, strict=True):
                voices = [list(lines) for _, lines in groupby(cue, key=lambda line: line[0].voice)]
                parts.append(self._format.cue(start, end, voices))
            self._shown_until = times[-1][1]
        self._header = ""
        return "".join(parts).encode()
