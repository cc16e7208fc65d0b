"""`Name: text` files, Google Meet's among them: strip what surrounds the speech, and call `parse_lines`."""

import re
from collections import Counter

from ..dialogue import Turn, parse_lines

_HEAD_FIELD = re.compile(
    r"[*_]{0,2}(?:agenda|apologies|attendees|date|duration|location|meeting|organi[sz]er|participants|present|subject|time|title|topic)"
    r"[*_]{0,2} ?:",
    re.IGNORECASE,
)
_SPEAKING_FIELD = re.compile(r"\W{0,2}(?:organi[sz]er|subject)", re.IGNORECASE)  # a speaker, if the label recurs
_RULE = re.compile(r"[=-]{3,}")
_MEET_NOTICE = re.compile(r"[#* ]{0,8}(?:(?:Meeting|Transcription) ended after \d|This editable transcript)")
_MEET_CLOCK = re.compile(r"[#* ]{0,8}(\d\d:\d\d:\d\d)[* ]{0,4}(?:\{#[\d:]+\})?")
_BARE_NAME = re.compile(r"[^\W\d_a-z][\w'’.-]{0,30}(?: [^\W_a-z][\w'’.-]{0,30}){0,3}(?<!\.)")
_LOWER_WORD = re.compile(r"(?<!\S)[a-z0-9]*[a-z]")
_HEAD_LINES = 12
_LABEL_LINES = 2000
_LONGEST_TITLE = 120


def split_head(lines: list[str], before_turns: bool = False) -> list[str]:
    """The lines without a leading title, its underline, and fields such as `Date:` with their lists.

    `before_turns` says that no line here is a turn, so that the first is a title even if it has a colon.
    """
    head = [line.strip().strip("#* ") for line in lines[:_HEAD_LINES]]
    if "Transcript" in head and "Attendees" in head[: head.index("Transcript")]:
        return lines[head.index("Transcript") + 1 :]
    first, second, *_ = [*filter(None, head), "", ""]
    labels = Counter(line.partition(": ")[0] for line in lines[:_LABEL_LINES] if ": " in line)

    def recurs(line: str) -> bool:
        return labels[line.partition(": ")[0]] > 1

    has_label, is_sentence = ": " in first, first.endswith((*".!?",))
    underlined = _RULE.fullmatch(second) and not (has_label and (is_sentence or recurs(first)))
    above_fields = _HEAD_FIELD.match(second) and not (has_label or is_sentence)
    announced = before_turns or underlined or above_fields or first.endswith("- Transcript")
    in_field, notes = False, list[str]()
    for index, line in enumerate(map(str.strip, lines)):
        speaks = _SPEAKING_FIELD.match(line) and recurs(line)
        in_field = bool(_HEAD_FIELD.match(line) and not speaks) or (in_field and line[:2] in ("- ", "* ", "• "))
        reads_as_title = not re.search(
            r":(?:\*\*)?(?:\s|$)|:[^\W\d]|：|[.!?)\]。]$", line
        ) and not _MEET_CLOCK.fullmatch(line)
        is_title = (
            index < _HEAD_LINES
            and len(line) <= _LONGEST_TITLE
            and (reads_as_title or (announced and head[index] == first))
        )
        if line and not (in_field or is_title or line.startswith("# ")):
            return notes + lines[index:]
        # A sentence without its full stop may hold an answer. Only the first line can be a title and look like one.
        is_prose = len(_LOWER_WORD.findall(line)) > 1 and (line[0].islower() or line.strip("#* ") != first)
        if is_prose and not (before_turns or in_field or line.startswith("#") or line.endswith("- Transcript")):
            notes.append(line)
    return notes


def read_plain(text: str) -> list[Turn]:
    lines = _label_bare_names([line.rstrip() for line in text.split("\n") if not _MEET_NOTICE.match(line)])
    body = "\n".join(line for line in split_head(lines) if not _RULE.fullmatch(line))
    if re.search(r"^\*\*.{1,80}(?::\*\*|\*\*:)", body, re.MULTILINE):  # Markdown, with its escapes
        body = re.sub(r"\\([-.!#()\[\]*_+=<>])", r"\1", body)
    turns = parse_lines(body)
    spoken = sum(turn.speaker is not None for turn in turns)
    if not spoken or (spoken == 1 and body.count("\n") > _HEAD_LINES):
        raise ValueError(
            "its layout is unknown: found no 'Name: text' lines, and no table with a speaker and a text column"
        )
    return _with_clock_lines(turns) if re.search(r"Transcript\b|editable transcript", text) else turns


def _label_bare_names(lines: list[str]) -> list[str]:
    """Give a colon to names that stand alone above their text, if that is how the file is laid out."""
    counts = Counter(line for line in lines if _BARE_NAME.fullmatch(line))
    recurring = {line for line, count in counts.items() if count > 1}
    if sum(counts[name] for name in recurring) <= sum(": " in line[:40] for line in lines) or not recurring:
        return lines
    labelled, awaits_text = [], False
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        # The line below a name is speech, however much a "Yes" may look like a name.
        is_name = not awaits_text and (line in recurring or (line in counts and not before and after[:1].isalnum()))
        labelled.append(f"{line}:" if is_name else line)
        awaits_text = is_name or (awaits_text and not line)
    return labelled


def _with_clock_lines(turns: list[Turn]) -> list[Turn]:
    """In Meet's files, a time on a line of its own holds for the turns below it."""
    timed, time = [], None
    for turn in turns:
        lines = [(line, _MEET_CLOCK.fullmatch(line)) for line in turn.text.split("\n")]
        timed.append(Turn(turn.speaker, "\n".join(line for line, clock in lines if not clock), turn.time or time))
        time = next((clock[1] for _, clock in reversed(lines) if clock), time)
    return timed
