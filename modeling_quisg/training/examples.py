"""Labelled questions, whatever file they came from, and the check of each label against its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..arguments import Request
from ..dialogue import Turn


class Answer(NamedTuple):
    """A gold answer: `text` at `start` of a turn's text, or that turn's speaker when `start` is `None`."""

    text: str
    turn: int
    start: int | None


@dataclass
class Example:
    """`answers` is empty when the dialogue does not say, and `None` when the question has no label."""

    id: str
    question: str
    turns: Sequence[Turn]
    answers: list[Answer] | None

    @property
    def request(self) -> Request:
        return Request(self.question, self.turns, "dialogue")

    @property
    def golds(self) -> list[str] | None:
        return None if self.answers is None else [answer.text for answer in self.answers]


def label_fault(answer: Answer, turns: Sequence[Turn]) -> str | None:
    """Why the label does not match its text, or `None` if it does. Case is ignored, as in scoring."""
    if not isinstance(answer.text, str) or not answer.text.strip():
        return "the answer has no text (leave `answers` empty for an unanswerable question)"
    if not _is_index(answer.turn, len(turns)):
        return f"{answer.text!r} is placed in turn {answer.turn}, and the dialogue has {len(turns)} turns"
    turn = turns[answer.turn]
    if answer.start is None:
        names = [turn.speaker or "", *(turn.speaker or "").split(" & ")]
        matches = answer.text.strip().lower() in (name.strip().lower() for name in names)
        return None if matches else f"{answer.text!r} is not the speaker of turn {answer.turn}, {turn.speaker!r}"
    if not _is_index(answer.start, len(turn.text)):
        return f"{answer.text!r} is not found in turn {answer.turn} (start {answer.start})"
    found = turn.text[answer.start : answer.start + len(answer.text)]
    return None if found.lower() == answer.text.lower() else f"{answer.text!r} is labelled where the text is {found!r}"


def _is_index(value: Any, length: int) -> bool:
    return isinstance(value, int) and 0 <= value < length
