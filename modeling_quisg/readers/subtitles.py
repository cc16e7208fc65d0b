"""WebVTT, SRT, and the older Teams transcripts that share their timing lines."""

import html
import re
from collections.abc import Iterable

from ..dialogue import Turn, split_speakers

_TIME = r"(?:\d{1,3}:)?\d{1,2}:\d{1,2}[.,]\d{1,3}"
_TIMING = re.compile(rf"^[ \t]{{0,8}}({_TIME}) {{0,4}}--> {{0,4}}{_TIME}.*$", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})? ([^<>]{1,100})>")
_TAG = re.compile(r"</?(?:[vibuc]|font|lang|ruby|rt)(?:[ .][^<>]{0,200})?>|<[\d:.]{1,12}>|\{\\an\d\}")
_LONGEST_JOIN = 1000  # characters; captions without punctuation would otherwise become one turn


def read_subtitles(text: str) -> list[Turn] | None:
    head, *rest = _TIMING.split(text)
    is_vtt = head.lstrip().startswith("WEBVTT")
    if not is_vtt and (not rest or ": " in head or len(head.split("\n")) > 12):
        return None
    cues = list(zip(rest[::2], rest[1::2], strict=True))
    if not cues:
        return []
    if not cues[-1][1].strip() or re.search(
        r"\n\n(?:\d+\n)?(?:\S+\n)?\d+:[\d:.,]+ ?(?:-[-> \d:.,]*)?$", cues[-1][1][-300:].rstrip()
    ):
        raise ValueError(f"it is cut short after the cue at {cues[-1][0]}")
    numbered = is_vtt or head.strip().rpartition("\n")[2].strip().isdigit()
    blocks = [
        (time, _cue_lines(body, is_vtt, numbered and index + 1 < len(cues))) for index, (time, body) in enumerate(cues)
    ]
    if not numbered and all(len(lines) > 1 and ": " not in lines[0] for _, lines in blocks if lines):
        return join_fragments(Turn(lines[0], " ".join(lines[1:]), time) for time, lines in blocks if lines)

    pieces: list[Turn] = []
    for time, lines in blocks:
        for line in lines:
            unvoiced, *voiced = _VOICE.split(line)
            pairs = [(None, unvoiced), *zip(voiced[::2], voiced[1::2], strict=True)]
            pieces += [Turn(name and html.unescape(name).strip(), _without_tags(said), time) for name, said in pairs]
    pieces = [piece for piece in pieces if piece.speaker or piece.text]
    if not any(piece.speaker for piece in pieces):
        labelled = split_speakers([re.sub(r"^(?:- |>> )?\[([^\]]{1,80})\]:", r"\1:", piece.text) for piece in pieces])
        pieces = [Turn(name, said, piece.time) for (name, said), piece in zip(labelled, pieces, strict=True)]
    turns: list[Turn] = []
    for piece in pieces:  # a line without a label keeps the speaker
        turns.append(piece if piece.speaker or not turns else piece._replace(speaker=turns[-1].speaker))
    return join_fragments(turns)


def _cue_lines(body: str, is_vtt: bool, before_an_id: bool) -> list[str]:
    """All from one timing line to the next, less comments and the next cue's number or name."""
    lines = [line.strip() for line in body.split("\n")[1:]]
    if before_an_id and len(lines) > 2 and lines[-2] and (not lines[-3] or (not is_vtt and lines[-2].isdigit())):
        del lines[-2]
    blocks = "\n".join(lines).split("\n\n")
    speech = [
        block for i, block in enumerate(blocks) if not (i and re.match(r"\s*(?:NOTE|STYLE|REGION)(?:\s|$)", block))
    ]
    return [line for block in speech for line in block.split("\n") if line]


def _without_tags(text: str) -> str:
    return html.unescape(_TAG.sub("", text)).strip()


def join_fragments(fragments: Iterable[Turn]) -> list[Turn]:
    """Join a speaker's captions up to the end of a sentence, because an answer cannot span two turns."""
    turns: list[Turn] = []
    for fragment in fragments:
        last = turns[-1] if turns else None
        unfinished = last and len(last.text) < _LONGEST_JOIN and not last.text.endswith((*".!?。",))
        if last and last.speaker == fragment.speaker and (unfinished or (last.time and last.time == fragment.time)):
            turns[-1] = last._replace(text=f"{last.text} {fragment.text}".strip())
        else:
            turns.append(fragment)
    return turns
