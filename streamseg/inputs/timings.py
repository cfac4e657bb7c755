"""The timing lines of SubRip and WebVTT, mended for the libraries, which stop at a broken one or skip its cue."""

import re

from streamseg.errors import InputError
from streamseg.writing.clock import stamp

HEADER = re.compile(r"WEBVTT(?!\S)", re.IGNORECASE)
NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?!\S)")
_STAMP = r"(?:(\d{1,4})[:：])?(\d{1,4})[:：](\d\d?)(?:[.,:，．。：](\d{1,3}))?"
_GAP = r"[^\S\n]"
# The whole line: with speech after it, it is Whisper's console.
TIMING = re.compile(rf"^{_GAP}*{_STAMP}{_GAP}*-[ -]?>{_GAP}*{_STAMP}(?:{_GAP}+\w+:\S+)*{_GAP}*$", re.MULTILINE)
_BROKEN = re.compile(r"\d\S{0,16}:\S.{0,40}[-–—=] ?>|\d+:\d\d:\d\d[,.]\d+\W+\d+:\d\d:\d\d")
_CLOCK = re.compile(r"\d:\d")
_CUT_SHORT = re.compile(r"\d+:[\d:,. -]*")

Span = tuple[int, int]  # milliseconds


def with_sound_timings(text: str) -> tuple[str, list[tuple[int, InputError]]]:
    """The subtitles with every timing line in one form, and what was wrong on which line.

    A cue whose times cannot be read keeps its words, and gets the time between its neighbours.
    """
    text = text.replace("\t", " ").replace("\xa0", " ")
    lines = [line.strip(" \ufeff") for line in re.split(r"\r{0,2}\n|\r", text)]
    text = "\n".join(lines).strip()
    has_header = bool(HEADER.match(text))
    is_vtt = has_header or bool((first := TIMING.search(text)) and first[0].count(":") == 2)
    spans = _spans(lines, is_vtt)
    broken = [number for number, span in spans.items() if span is None]
    problems = [(number + 1, _problem("this cue's times cannot be read", lines[number])) for number in broken]
    opening = [] if is_vtt else lines[: next(iter(spans), len(lines))]
    if stray := next((line for line in opening if line and not line.isdecimal()), None):
        problems.insert(0, (opening.index(stray) + 1, _problem("the text before the first cue is left out", stray)))
    lines[: len(opening)] = [""] * len(opening)
    for number, (start, end) in _filled(spans).items():
        words = "" if _is_timing(lines[number]) else "\n" + lines[number]
        lines[number] = f"{stamp(start, '.')} --> {stamp(end, '.')}{words}"
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"
    return "WEBVTT\n\n" * (is_vtt and not has_header) + text, problems


def _problem(cause: str, line: str) -> InputError:
    return InputError(f"{cause}: {line[:60]!r}")


def _is_timing(line: str) -> bool:
    return "-->" in line or bool(TIMING.match(line) or _BROKEN.match(line) or _CUT_SHORT.fullmatch(line))


def _spans(lines: list[str], is_vtt: bool) -> dict[int, Span | None]:
    """By the number of the line that has a cue's times, or should have."""
    spans: dict[int, Span | None] = {}
    block_start = 0
    for number, line in enumerate(lines):
        if not line:
            block_start = number + 1
        elif is_vtt and NOT_A_CUE.match(lines[block_start]):
            continue
        elif timing := TIMING.match(line):
            spans[number] = _milliseconds(*timing.groups()[:4]), _milliseconds(*timing.groups()[4:])
        elif _BROKEN.match(line):
            spans[number] = None
        elif is_vtt:
            if "-->" in line and _CLOCK.search(line):
                spans[number] = None
        elif number == block_start + 1 and lines[block_start].isdecimal():  # it follows a cue's number
            spans[number] = None
    return spans


def _filled(spans: dict[int, Span | None]) -> dict[int, Span]:
    next_starts, following = {}, None
    for number, span in reversed(spans.items()):
        next_starts[number] = following = span[0] if span else following
    filled, end = {}, 0
    for number, span in spans.items():
        filled[number] = span or (end, max(end, next_starts[number] or end))
        end = filled[number][1]
    return filled


def _milliseconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> int:
    return 1000 * (3600 * int(hours or 0) + 60 * int(minutes) + int(seconds)) + int((fraction or "").ljust(3, "0"))
