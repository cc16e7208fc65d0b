"""Exports in which a line of a fixed pattern opens each turn: a table of patterns, and the one loop that reads them."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ..dialogue import Turn, parse_lines
from .plain import split_head
from .subtitles import join_fragments

_MARKS = "\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?"
_DATE = r"\d{1,4}[/.-] ?\d{1,2}[/.-] ?\d{1,4}\.?"
_STAMP = rf"(?P<time>(?:{_DATE}[ T])?{_CLOCK}(?:\s?[AP]M)?)"
_WHATSAPP_STAMP = (
    rf"(?P<time>{_DATE},?\s(?:[^\W\d]{{1,4}}\s?)?\d{{1,2}}[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\.?)?)"
)
_NAME = r"(?P<speaker>[^:\t]{1,80}?)"
_NICK = r"[ @+%~&]?(?P<speaker>[\w\[\]\\`^{|}][^\s<>]{0,40})"
_SAMPLE_LINES = 400


def _whatsapp_speech(text: str) -> str:
    """iOS marks its notices and media with U+200E; Android puts media in angle brackets, in any language."""
    text = re.sub(r"\A<[^<>\n]*>\n", "", text)  # a caption stays
    if (
        text.startswith("\u200e")
        or re.search("\u200e\\w+ omitted$", text)
        or re.fullmatch(r"<[^<>\n]*>|null|(?:This message was|You) deleted(?: this message)?\.?", text)
    ):
        return ""
    return text.removesuffix("<This message was edited>").rstrip(_MARKS + " ")


def _zoom_speech(text: str) -> str:
    if re.fullmatch(
        r'Reacted to ["“].{0,200}["”] with .{1,40}|Removed an? .{1,40} reaction from ["“].{0,200}["”]', text, re.S
    ):
        return ""
    return re.sub(r'\AReplying to ["“].{0,200}?["”]:?(?:\s+|$)', "", text)


class Layout(NamedTuple):
    """`opening` matches the start of a turn's first line; `notice`, of a line that is no speech and ends the turn."""

    opening: str
    notice: str = "(?!)"
    speech: Callable[[str], str] = str
    in_fragments: bool = False
    unnamed: str = "(?!)"  # opens a turn without a speaker, after a blank line
    aside: str = "(?!)"  # no speech either, but the turn goes on below it


_LAYOUTS = {
    "WhatsApp": Layout(
        rf"\u200e?\[?{_WHATSAPP_STAMP}(?:\] (?:- )?|\s[-–]\s)"
        r'(?P<speaker>(?:[^:"“”]|["“][^:"“”]{1,40}["”]){1,80}):(?:\s|$)',
        rf"\u200e?\[?{_WHATSAPP_STAMP}(?:\] |\s[-–]\s)",
        _whatsapp_speech,
    ),
    "Zoom chat": Layout(
        rf"{_STAMP}\s{{1,4}}From\s{{1,4}}{_NAME}(?:\s{{1,4}}[Tt]o\s(?:(?!\s[Tt]o\s)[^:]){{1,100}}?)?\s{{0,4}}:",
        speech=_zoom_speech,
    ),
    "Zoom cloud chat": Layout(rf"{_STAMP}\t{_NAME}:\t", speech=_zoom_speech),
    "Zoom captions": Layout(rf"\[(?P<speaker>[^\]]{{1,80}})\] (?P<time>{_CLOCK})$", in_fragments=True),
    "irssi and ZNC": Layout(
        rf"(?:\[?{_STAMP}\]?\s)?<{_NICK}>(?:\s|$)",
        rf"--- (?:Log|Day) |\[?{_STAMP}\]?\s{{1,2}}(?:-!-|\*{{1,3}}\s|-\S{{1,80}}- )",
    ),
    "WeeChat": Layout(
        rf"(?={_DATE}){_STAMP}\t[@+%~&]?(?P<speaker>[\w\[\\`^{{|][^\t]{{0,80}})\t",
        rf"(?={_DATE}){_STAMP}\t\s?(?:-->|<--|--|=!=|\*|)\t",
    ),
    "Teams and Otter": Layout(
        rf"(?P<speaker>\S[^:\t]{{0,79}}?)(?: {{2,8}}|\t)(?P<time>{_CLOCK})$",
        unnamed=rf"(?P<speaker>)(?P<time>{_CLOCK})$",
        aside=r"Transcribed by https://otter\.ai$|.{1,80} (?:started|stopped) transcription$",
    ),
}


def read_lines(text: str) -> list[Turn] | None:
    """The turns, if the text has one of the layouts. The one that fits most of the first lines wins."""
    lines = [line.strip(" ") for line in text.split("\n")]
    sample = [line for line in lines[: 5 * _SAMPLE_LINES] if line.strip()][:_SAMPLE_LINES]

    def fit(layout: Layout) -> int:
        hits = [index for index, line in enumerate(sample) if re.match(layout.opening, line)]
        noticed = next((index for index, line in enumerate(sample) if re.match(layout.notice, line)), len(sample))
        # Lines pasted from another app do not make the file one of its exports. One label may be a title.
        above = parse_lines("\n".join(split_head(sample[: min([*hits, noticed])])))
        return 0 if sum(turn.speaker is not None for turn in above) >= min(2, len(hits)) else len(hits)

    best = max(_LAYOUTS.values(), key=fit)
    return _read(lines, best) if fit(best) else None


def _read(lines: list[str], layout: Layout) -> list[Turn]:
    opening, unnamed, notice, aside = map(re.compile, (layout.opening, layout.unnamed, layout.notice, layout.aside))
    head: list[str] = []
    opened: list[tuple[str | None, list[str], str]] = []
    current = head
    for before, line in pairwise(["", *lines]):
        if match := opening.match(line) or (opened and not before and unnamed.match(line)):
            current = [line[match.end() :].strip()]
            name = re.sub(f"[{_MARKS}]", "", match["speaker"]).lstrip("~").strip()
            opened.append((name or None, current, match["time"]))
        elif notice.match(line):
            current = []  # with any further lines of the notice
        elif line.strip() and not aside.match(line):
            current.append(line.strip())
    turns = [Turn(speaker, layout.speech("\n".join(parts).strip()), time) for speaker, parts, time in opened]
    narration = Turn(None, "\n".join(split_head(head, before_turns=True)))
    return [narration, *(join_fragments(turns) if layout.in_fragments else turns)]
