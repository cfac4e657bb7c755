"""Writes a cue as WebVTT or SubRip. Users' text stays text in both."""

import html
import re

from streamseg.output import printable
from streamseg.output.captions.timeline import Placed, text_of
from streamseg.writing.clock import stamp

Voices = list[list[list[Placed]]]  # each speaker's lines


class WebVtt:
    header = "WEBVTT\n\n"
    speaker_width = 0  # a voice tag takes no room

    def cue(self, start: int, end: int, voices: Voices) -> str:
        texts = []
        for lines in voices:
            text, opening = html.escape(_text(lines), quote=False), lines[0][0]
            if opening.name and not opening.is_tag:
                name = html.escape(printable(" ".join(opening.name.split())), quote=False)
                text = f"<v {name}>{text}" + "</v>" * (len(voices) > 1)
            texts.append(text + "\n")
        return f"{stamp(start, '.')} --> {stamp(end, '.')}\n{''.join(texts)}\n"


class SubRip:
    header = ""
    speaker_width = len("- ")
    # SubRip has no escapes. A word joiner keeps players from reading a tag, an override or a timing line.
    _MARKUP = re.compile(r"<(?=[/A-Za-z])|\{(?=\\|\w:)|--(?=>)")

    def __init__(self) -> None:
        self._count = 0

    def cue(self, start: int, end: int, voices: Voices) -> str:
        self._count += 1
        texts = []
        for lines in voices:
            opening = lines[0][0]
            dash = "- " if (len(voices) > 1 or opening.takes_over) and not opening.is_tag else ""
            texts.append(dash + self._MARKUP.sub(lambda found: found[0] + "\u2060", _text(lines)) + "\n")
        return f"{self._count}\n{stamp(start, ',')} --> {stamp(end, ',')}\n{''.join(texts)}\n"


def _text(lines: list[list[Placed]]) -> str:
    return "\n".join(map(text_of, lines))
