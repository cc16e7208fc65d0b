"""WebVTT, SRT, and the older Teams transcripts that share their timing lines."""

import html
import re
from collections import Counter
from collections.abc import Iterable

from ..dialogue import Turn, split_speakers

_TIME = r"(?:\d{1,3}:)?\d{1,2}:\d{1,2}[.,]\d{1,3}"
_TIMING = re.compile(rf"^[ \t]{{0,8}}({_TIME}) {{0,4}}--> {{0,4}}{_TIME}.*$", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})? ([^<>]{1,100})>")
_TAG = re.compile(r"</?(?:[vibuc]|font|lang|ruby|rt)(?:[ .][^<>]{0,200})?>|<[\d:.]{1,12}>|\{\\an\d\}")
_LONGEST_LABEL = 100
Cues = list[tuple[str, list[str]]]  # start time and lines
_LONGEST_JOIN = 1000  # characters; captions without punctuation would otherwise become one turn


def read_subtitles(text: str) -> list[Turn] | None:
    head, *rest = _TIMING.split(text)
    is_vtt = head.lstrip().startswith("WEBVTT")
    if not is_vtt and (not rest or head.count(": ") >= min(2, len(rest) // 2) or len(head.split("\n")) > 12):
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
    if not numbered and 2 * sum(len(lines) > 1 and ": " not in lines[0] for _, lines in blocks) > len(blocks):
        return join_fragments(Turn(lines[0], " ".join(lines[1:]), time) for time, lines in blocks if lines)

    pieces = _by_voice(blocks) if _VOICE.search(text) else _by_label(blocks)
    turns: list[Turn] = []
    for piece in pieces:  # a line without a label keeps the speaker
        turns.append(piece if piece.speaker or not turns else piece._replace(speaker=turns[-1].speaker))
    return join_fragments(turns)


def _by_voice(cues: Cues) -> list[Turn]:
    pieces = []
    for time, lines in cues:
        unvoiced, *voiced = _VOICE.split(" ".join(lines))
        pairs = [(None, unvoiced), *zip(voiced[::2], voiced[1::2], strict=True)]
        pieces += [Turn(name and html.unescape(name).strip(), _without_tags(said), time) for name, said in pairs]
    return [piece for piece in pieces if piece.text]


def _by_label(cues: Cues) -> list[Turn]:
    """A label can open a cue, or a line of it that is marked as a change of speaker or starts with a capital."""
    captions = [
        (time, re.sub(r"^\[([^\]]{1,80})\]:", r"\1:", re.sub(r"^(?:- |>> )", "", caption.replace("\n", " "))))
        for time, lines in cues
        for caption in re.split(r"\n(?=- |>> |\[?[A-Z][^:\n]{0,40}: )", _without_tags("\n".join(lines)))
        if caption
    ]
    parts = [caption[:_LONGEST_LABEL].partition(": ") for _, caption in captions]
    names = Counter(name for name, colon, _ in parts if colon)
    likely = split_speakers([caption for _, caption in captions])
    # Zoom labels every cue, with whatever people call themselves. Elsewhere an odd label must recur.
    always = len(captions) > 2 and names.total() == len(captions)
    return [
        Turn(name, caption[len(name) + 2 :], time)
        if colon and not guess and (always or names[name] > 2)
        else Turn(guess, said, time)
        for (time, caption), (name, colon, _), (guess, said) in zip(captions, parts, likely, strict=True)
    ]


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
