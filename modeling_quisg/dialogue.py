"""The three forms of a dialogue (turn dicts, chat messages, `Name: text` lines) as one list of turns."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

_TURN_EXAMPLE = '{"speaker": "Ana", "text": "Hello"}'
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?(?:\s?[AaPp][Mm]\b)?"
_DATE = r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4},?[ T]"
_LEADING_TIME = re.compile(rf"(?:\[([\d/.,T -]{{0,14}}{_CLOCK})\]|((?:{_DATE})?{_CLOCK})(?=\s))\s{{0,8}}(?:- )?")
_TRAILING_TIME = re.compile(rf"[(\[]({_CLOCK})[)\]]$")
# The label ends at the first colon before white space, so that links and clock times are not labels.
_LABEL = re.compile(r"(?:\*\*)?(.{1,80}?)(?:\*\*)?(?::(?:\*\*)?(?:\s|$)|：)")
_TIGHT_LABEL = re.compile(r"([^:]{1,40}):(?=[^\W\d])")
_NEVER_IN_A_NAME = re.compile(r'^[-*•\[({"“]|^\d+[.)]\s|[!?]|^[^"“”]*["“”][^"“”]*$|://|\d:\d')
_NAME_PARTICLES = set("al and bin da de del der di la le of the van von".split())
# A label with one of these words that comes only once is speech: "One catch: ...", "Note: ...".
_OPENS_SPEECH = set(
    "action address agenda also another answer are bad btw but cost date deadline decision edit email error example "
    "first for fyi good here i is it last link location my next note notes ok one option our p.s. plan price problem "
    "ps question quick reason reminder result said second so status step subject summary that the this time tip "
    "to todo total update warning was we works you".split()
)
_NEVER_SPEAKERS = {
    *"monday tuesday wednesday thursday friday saturday sunday note edit ps p.s. todo".split(),
    *("action item", "action items", "next steps"),
}
_MAX_NAME_WORDS = 6
_WRAPPED_FROM = 55  # characters


class Turn(NamedTuple):
    """One utterance. A `speaker` of `None` marks a scene note or narration."""

    speaker: str | None
    text: str
    time: Any = None


def as_turns(dialogue: Any) -> list[Turn]:
    """Check a dialogue in any of its forms and return its turns, one for each item of a list."""
    if isinstance(dialogue, str):
        return parse_lines(dialogue)
    if not isinstance(dialogue, Sequence) or isinstance(dialogue, bytes):
        raise TypeError(
            f"`dialogue` must be a list of turns like {_TURN_EXAMPLE} or a string of 'Name: text' lines, "
            f"not {type(dialogue).__name__}."
        )
    return [_as_turn(item, f"dialogue[{index}]") for index, item in enumerate(dialogue)]


def is_spoken(role: Any) -> bool:
    """Instructions and tool output are not part of a conversation."""
    return str(role).lower() not in ("system", "developer", "tool")


def _as_turn(item: Any, name: str) -> Turn:
    if isinstance(item, Turn):
        return item
    if not isinstance(item, Mapping):
        raise TypeError(f"{name} must be a dict like {_TURN_EXAMPLE}, not {type(item).__name__}.")
    if "text" in item:
        if "speaker" not in item:
            raise ValueError(f'{name} has no "speaker". Pass {_TURN_EXAMPLE}, with "speaker": None for narration.')
        speaker, text = item["speaker"], item["text"]
    elif "role" in item:
        speaker = item.get("name") or item["role"]
        text = _message_text(item, name) if is_spoken(item["role"]) else ""  # a blank turn keeps the indices
    else:
        raise ValueError(f'{name} has no "text" (its keys are {list(item)}). Pass {_TURN_EXAMPLE}.')
    if not isinstance(text, str):
        raise TypeError(f"The text of {name} must be a string, not {type(text).__name__}.")
    if speaker is not None and not isinstance(speaker, str | int):
        raise TypeError(f"The speaker of {name} must be a string or None, not {type(speaker).__name__}.")
    time = item.get("time")
    return Turn(
        None if speaker is None or not str(speaker).strip() else str(speaker),
        text,
        time if time is None or isinstance(time, str | int | float) else str(time),
    )


def _message_text(message: Mapping[str, Any], name: str) -> Any:
    if "content" not in message and "tool_calls" not in message:
        raise ValueError(f'{name} has a "role" but no "content". Pass {{"role": "user", "content": "Hello"}}.')
    content = message.get("content")
    if not isinstance(content, list):
        return "" if content is None else content
    parts = [part.get("text") if isinstance(part, Mapping) else part for part in content]
    return "\n".join(part for part in parts if isinstance(part, str))


class _Line(NamedTuple):
    raw: str
    label: str = ""
    text: str = ""
    time: str | None = None
    tight: bool = False  # no space after the colon
    wrapped: bool = False


def parse_lines(text: str, narrow: Callable[[list[str]], set[str]] = set) -> list[Turn]:
    """Split `Name: text` lines into turns.

    A line that opens no turn continues the last one; lines above the first speaker are narration. `narrow` gets
    the labels that look like speakers, in the order of their lines, and may rule some out.

    >>> parse_lines("[09:30] Ana: See you at 14:30.\\nOne catch: no room.")
    [Turn(speaker='Ana', text='See you at 14:30.\\nOne catch: no room.', time='09:30')]
    """
    raw = [line for line in text.removeprefix("\ufeff").splitlines() if line.strip()]
    bullet = "- " if raw and all(line.startswith(("- ", " ")) for line in raw) else ""
    lines = [_split_label(line.removeprefix(bullet).strip()) for line in raw]
    has_wraps = any(not x.label and _is_wrapped(a, x.raw, True) for a, x in zip(raw, lines[1:], strict=False))
    lines = [x._replace(wrapped=_is_wrapped(raw[i - 1], raw[i], has_wraps)) if i else x for i, x in enumerate(lines)]
    likely = _speaker_labels(lines)
    speakers = narrow([line.label for line in lines if line.label in likely])
    turns: list[tuple[str | None, list[str], str | None]] = []
    for line in lines:
        if line.label in speakers:
            turns.append((line.label, [line.text] if line.text else [], line.time))
        elif turns:
            turns[-1][1].append(line.raw)
        else:
            turns.append((None, [line.raw], None))
    return [Turn(speaker, "\n".join(parts), time) for speaker, parts, time in turns if parts]


def split_speakers(captions: Sequence[str]) -> list[tuple[str | None, str]]:
    """The speaker, if it names one, and the speech of each line, by the rules of `parse_lines`."""
    lines = [_split_label(caption) for caption in captions]
    speakers = _speaker_labels(lines)
    return [(line.label, line.text) if line.label in speakers else (None, line.raw) for line in lines]


def _is_wrapped(before: str, line: str, in_wrapped_text: bool) -> bool:
    """Whether the line carries on a sentence, though it may start like "things: paper and toner"."""
    unfinished = before[:1].isupper() and not before.rstrip().endswith((*".!?",))
    is_full = in_wrapped_text and len(before) > _WRAPPED_FROM
    return unfinished and line.lstrip()[0].islower() and (line[0].isspace() or is_full)


def _split_label(line: str) -> _Line:
    leading = _LEADING_TIME.match(line, 2 * line.startswith("**"))
    start = leading.end() if leading else 0
    tight = _TIGHT_LABEL.match(line, start)
    match = tight or _LABEL.match(line, start)
    if not match:
        return _Line(line)
    label, time = match[1].strip(), (leading[1] or leading[2]) if leading else None
    if trailing := _TRAILING_TIME.search(label):
        label, time = label[: trailing.start()].strip("* "), trailing[1]
    if not label or len(label.split()) > _MAX_NAME_WORDS or _NEVER_IN_A_NAME.search(label):
        return _Line(line)
    return _Line(line, label, line[match.end() :].strip(), time, bool(tight))


def _speaker_labels(lines: list[_Line]) -> set[str]:
    """Tell speakers from speech that holds a colon."""
    labelled = [line for line in lines if line.label]
    # Where names stand alone above their text, a label with text after it is speech.
    alone = [line for line in labelled if not line.text]
    labelled = alone if 2 * len(alone) > len(labelled) and not labelled[0].text else labelled
    speakers = {line.label for line in lines[:1] if line.label}
    seen: set[str] = set()
    for line in labelled:
        # Without its space, a label may well be "mailto:" or "re:", unless that is how this text began.
        if line.label.lower() not in _NEVER_SPEAKERS and (labelled[0].tight or not line.tight):
            if (
                (line.time and labelled[0].time)
                or line.label in seen
                or (_reads_as_name(line.label) and not line.wrapped)
            ):
                speakers.add(line.label)
            seen.add(line.label)
    return speakers


def _reads_as_name(label: str) -> bool:
    words = label.partition("(")[0].split()
    if len(words) > 1 and not any(word.islower() and word not in _NAME_PARTICLES for word in words):
        return words[0].lower() not in ("step", "option")
    return len(words) <= 3 and _OPENS_SPEECH.isdisjoint(word.lower() for word in words)
