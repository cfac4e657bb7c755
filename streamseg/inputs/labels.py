"""Speakers' labels and time stamps at the start of a line, as people and programs type them."""

import re

from msgspec import Struct

from streamseg.inputs.base import seconds
from streamseg.writing.spacing import LONGEST_WORD, has_unspaced

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_TIME = rf"(?:{_CLOCK}|\d{{1,6}}\.\d{{1,3}}s)"
_SPAN = rf"(?P<start>{_TIME})(?:[ \t]*(?:-{{1,2}}>|[-–,])[ \t]*(?P<end>{_TIME}))?"
_STAMP = re.compile(rf"(?P<open>[\[(])? ?{_SPAN}(?(open) ?[\])]:?|(?:[ \t]+-)?(?!\S))")
_REST_OF_NAME = r"[\w\u0300-\u036f.'’-]{0,30}+"
_NAME = rf"[^\W\d_]{_REST_OF_NAME}(?:,? {{1,2}}#?\w{_REST_OF_NAME}){{0,3}}?(?: \([^\W\d][^()]{{0,30}}\))?"
_LABEL = re.compile(
    rf"\s*+(?:\*\*)?(?P<open>[\[(])?(?P<name>{_NAME})(?(open)[\])])(?:\*\*)?"
    rf"(?:[ \t]*(?P<stamp>[\[(] ?{_SPAN} ?[\])]|(?<=\s){_CLOCK}))?"
    r"(?:[ \t]?(?P<colon>:(?=(?:\*\*)?(?!\S))|：)(?:\*\*)?|(?(stamp)\s*$|(?<=[\])])))"
)
# Labels that need no other evidence.
_PLAINLY_SPEAKER = re.compile(
    r"[A-Z]|[A-Z]\d\d?|(?i:(?:speaker|spkr?|participant|person|guest|caller)[ _-]?(?:#?\d+|[a-z]\b)?"
    r"|agent|customer|operator|interviewer|interviewee|moderator|narrator|host|user|assistant)"
    r"|(?:[说說][话話][人者]|[发發]言[人者]|話者|スピーカー) ?[\dA-Z]{1,2}"
)
# What stands before a colon in ordinary writing.
_HEADING = re.compile(
    r"(?i)(?:(?:please|side|important) )?(?:notes?|n\.?b\.?|p\.?s\.?|warning|caution|important|tip|hint|example"
    r"|summary|update|edit|reminder|remember|look|listen|todo|to do|title|subject|topic|re|from|to|cc|date|time"
    r"|duration|location|source|link|attendees|participants|speakers|agenda|transcript|language|problem"
    r"|solution|results?|conclusion|first|second|third|finally"
    r"|(?:step|part|chapter|section|figure|table|option|rule|day) \w+)"
)
_PARTICLES = frozenset({"de", "da", "del", "van", "von", "der", "den", "bin", "al", "la", "le", "di"})


class Line(Struct, gc=False):
    """One reading of a line. Whether its label or its stamp really is one depends on the lines around it."""

    text: str
    name: str | None = None
    start: float | None = None
    end: float | None = None
    bare: bool = False  # its stamp could be a time of day, in speech

    @property
    def marked(self) -> bool:
        return self.name is not None or self.start is not None

    @property
    def certain(self) -> bool:
        return (self.start is not None and not self.bare) or plainly_speaker(self.name)


def plainly_speaker(name: str | None) -> bool:
    return bool(name and _PLAINLY_SPEAKER.fullmatch(name))


def read_stamp(text: str) -> Line:
    if not (stamp := _STAMP.match(text)):
        return Line(text)
    bare = not (stamp["open"] or ">" in stamp[0] or stamp["start"].count(":") == 2)
    return Line(text[stamp.end() :], None, seconds(stamp["start"]), seconds(stamp["end"]), bare)


def read_label(line: Line) -> Line:
    """The same line with its speaker taken out of its text, if it starts like one."""
    found = _LABEL.match(line.text)
    if not found or not _could_be_name(name := " ".join(found["name"].split())):
        return line
    if not (found["colon"] or found["stamp"] or name.lower().startswith("speaker")):
        return line  # "[Music]"
    if found["colon"] == "：" and not (found["stamp"] or plainly_speaker(name)):
        return line  # without spaces or capitals, nothing tells a name from "he said"
    text = line.text[found.end() :]
    if line.start is not None:
        return Line(text, name, line.start, line.end)
    if found["stamp"]:
        stamp = read_stamp(found["stamp"])
        return Line(text, name, stamp.start, stamp.end, stamp.bare)
    stamp = read_stamp(text.lstrip())  # "Ann: [00:01] ..."
    return Line(stamp.text, name, stamp.start, stamp.end) if stamp.certain else Line(text, name)


def _could_be_name(name: str) -> bool:
    if _HEADING.fullmatch(name) or (has_unspaced(name) and len(name) > LONGEST_WORD):
        return False
    parts = name.split()
    named = all(not part[0].islower() or part in _PARTICLES for part in parts) and not any(
        p[3:].endswith(".") for p in parts[:-1] if p != "Prof."
    )
    return len(parts) == 1 or named or plainly_speaker(name)
