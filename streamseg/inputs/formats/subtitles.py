"""SubRip and WebVTT files. Libraries find the cues; their markup and their repetitions are read here."""

import html
import re
from itertools import pairwise
from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Decoder, Layout, in_language, seconds
from streamseg.inputs.cues import Cue, Run, cue_updates
from streamseg.inputs.timings import HEADER, NOT_A_CUE, TIMING, with_sound_timings
from streamseg.limits import MAX_NAME_CHARS

TOUCHING_SECONDS = 0.1  # cues this close follow on without a break, and one this short is not there to be read

_LANGUAGE = re.compile(r"^Language: *([\w-]{2,35})$", re.IGNORECASE | re.MULTILINE)
_TAG = re.compile(
    r"<(?P<time>\d{1,4}:\d\d(?::\d\d)?\.\d{1,3})>|<v(?:\.[\w.-]+)?[ \t](?P<voice>[^<>\n]*)>|(?P<newline><br ?/?>|\\N)"
    r"|<r[tp]>[^<>\n]*(?:</r[tp]>)?"  # how a word is read, which is shown above it
    r"|</?(?:[ibusvc]|font|span|lang|ruby|rt)(?:[. \t][^<>\n]*)?>|\{\\[^{}\n]*\}|[\u2060\u200e\u200f\ufeff]",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,8};")


class Caption(Struct):
    start: float
    end: float
    lines: list[str]  # with their markup


class Subtitles(Decoder):
    name: ClassVar[str] = "subtitles"
    layout: ClassVar[Layout] = "document"

    @staticmethod
    def mended(text: str) -> tuple[str, list[tuple[int, InputError]]]:
        return with_sound_timings(text)

    def decode_text(self, text: str) -> list[Update]:
        has_header = HEADER.match(text.lstrip())
        text, problems = with_sound_timings(text)
        if problems:
            raise problems[0][1]
        if not text.strip():
            return []
        captions = _web_vtt(text) if HEADER.match(text) else _subrip(text)
        if not has_header and not any(caption.lines for caption in captions):
            raise InputError("subtitles without text; give the whole file at once, not line by line")
        captions = _unrolled(_without_highlights(captions))
        language = _LANGUAGE.search(text.partition("\n\n")[0].partition("-->")[0]) if HEADER.match(text) else None
        updates = cue_updates([Cue(c.start, c.end, _runs("\n".join(c.lines))) for c in captions])
        return in_language(updates, language[1] if language else None)


def _unreadable(where: object) -> InputError:
    return InputError(f"the subtitles cannot be read at {str(where).strip()[:60]!r}; mend that cue's number and times")


def _subrip(text: str) -> list[Caption]:
    import srt

    try:
        return [
            Caption(cue.start.total_seconds(), cue.end.total_seconds(), list(filter(None, cue.content.split("\n"))))
            for cue in srt.parse(text)
        ]
    except (srt.SRTParseError, ValueError, OverflowError) as error:
        raise _unreadable(getattr(error, "unmatched_content", error)) from None


def _web_vtt(text: str) -> list[Caption]:
    import webvtt
    from webvtt.errors import MalformedCaptionError

    text = "\n".join([line if TIMING.match(line) else line.replace("-->", "--&gt;") for line in text.split("\n")])
    # Like a player, the library passes over a block that is no cue. Text after a stray blank line would be lost.
    blocks = re.sub(r"\n(\d+\n[^\n]*-->)", r"\n\n\1", text).strip().split("\n\n")
    cues: list[list[str]] = []
    for block, following in pairwise([*filter(None, map(str.strip, blocks)), ""]):
        names_next = (
            TIMING.match(following) and re.fullmatch(r"[\w/-]*\d[\w/-]*", block) and cues and "\n" in cues[-1][-1]
        )
        if NOT_A_CUE.match(block):
            continue
        if TIMING.search(block):
            cues.append([block])
        elif cues and not names_next:
            cues[-1].append("\n" + block)
    try:
        captions = webvtt.from_string("\n\n".join(["WEBVTT", *map("".join, cues)])).captions
    except MalformedCaptionError as error:
        raise _unreadable(error) from None
    timings = [line for cue in cues for line in "".join(cue).split("\n") if TIMING.match(line)]
    if len(captions) != len(timings):
        read = {f"{caption.start} --> {caption.end}" for caption in captions}
        raise _unreadable(next((line for line in timings if line not in read), timings[0]))
    return [Caption(seconds(cue.start) or 0, seconds(cue.end) or 0, cue.lines) for cue in captions]


def _bare(lines: list[str]) -> list[str]:
    return [" ".join(_TAG.sub("", line).split()) for line in lines]


def _without_highlights(captions: list[Caption]) -> list[Caption]:
    """Whisper's `--highlight_words` writes a cue again for each word that it underlines."""
    kept = captions[:1]
    for before, caption in pairwise(captions):
        moved = caption.lines != before.lines and any("<u>" in line for line in before.lines + caption.lines)
        if moved and abs(caption.start - before.end) < TOUCHING_SECONDS and _bare(caption.lines) == _bare(before.lines):
            kept[-1] = Caption(kept[-1].start, caption.end, kept[-1].lines)
        else:
            kept.append(caption)
    return kept


def _unrolled(captions: list[Caption]) -> list[Caption]:
    """Rolling captions, such as YouTube's, start each cue with the last lines of the one before."""
    carried = [0, *(_carried(before, caption) for before, caption in pairwise(captions))]
    count = sum(map(bool, carried))
    timed_words = any("<c>" in line for caption in captions[:100] for line in caption.lines)
    if not timed_words and (count < 2 or 3 * count < len(captions)):
        return captions  # a line said twice
    return [Caption(c.start, c.end, c.lines[lines:]) for c, lines in zip(captions, carried, strict=False)]


def _carried(before: Caption, caption: Caption) -> int:
    old, new = _bare(before.lines[-4:]), _bare(caption.lines[:5])
    most = len(new) if caption.end - caption.start < TOUCHING_SECONDS else len(new) - 1
    return next((count for count in range(most, 0, -1) if old[-count:] == new[:count]), 0)


def _runs(text: str) -> list[Run]:
    runs, at = [Run("")], 0
    pieces: list[list[str]] = [[]]
    for tag in _TAG.finditer(text):
        pieces[-1] += [text[at : tag.start()], "\n" if tag["newline"] else ""]
        at = tag.end()
        if tag["time"] or tag["voice"]:
            voice = " ".join(_unescaped(tag["voice"] or "").split())
            if len(voice) > MAX_NAME_CHARS:
                raise InputError(f"a speaker's name is longer than the limit of {MAX_NAME_CHARS} characters")
            runs.append(Run("", seconds(tag["time"]), voice or None))
            pieces.append([" " if voice else ""])
    pieces[-1].append(text[at:])
    return [Run(_unescaped("".join(parts)), run.start, run.voice) for run, parts in zip(runs, pieces, strict=True)]


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
