"""The inputs of a reply: a help document with its phrases, and a history of user and agent turns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .dialogue import as_turns, parse_lines
from .phrases import Sentence, Span, cut_phrases, cut_sentences, is_heading, trim

_AGENTS = {"agent", "assistant", "bot", "support", "support agent", "chatbot", "operator"}
_USERS = {"user", "customer", "client", "human", "visitor"}
_MAX_SENTENCE_CHARACTERS = 400


@dataclass(frozen=True)
class Document:
    text: str
    title: str = ""
    given_phrases: tuple[Span, ...] | None = None

    @cached_property
    def phrases(self) -> list[Span]:
        """The phrases given, each trimmed, or else our own."""
        if self.given_phrases is None:
            return cut_phrases(self.text)
        return [(start, end) for start, end in (trim(self.text, span) for span in self.given_phrases) if start < end]

    @cached_property
    def headings(self) -> list[bool]:
        return [is_heading(self.text, span) for span in self.phrases]

    @cached_property
    def whole_sentences(self) -> list[Sentence]:
        return cut_sentences(self.text)

    @cached_property
    def sentences(self) -> tuple[list[Span], np.ndarray]:
        """The phrases, ours or given, joined into short sentences to embed, and the number of each phrase's."""
        spans: list[Span] = []
        numbers = []
        for start, end in self.phrases:
            first, last = spans[-1] if spans else (0, 0)
            runs_on = spans and self.text[last - 1] not in ".!?" and "\n" not in self.text[last:start]
            if runs_on and end - first <= _MAX_SENTENCE_CHARACTERS:
                spans[-1] = first, end
            else:
                spans.append((start, end))
            numbers.append(len(spans) - 1)
        return spans, np.array(numbers, int)

    def section_of(self, span: Span) -> tuple[Span | None, Span]:
        """The heading at or above the span, and all from there to the first heading after the span."""
        headings = [phrase for phrase, heading in zip(self.phrases, self.headings, strict=True) if heading]
        above = max((phrase for phrase in headings if phrase[0] <= span[0]), default=None)
        end = min((start for start, _ in headings if start >= span[1]), default=len(self.text))
        return above, (above[0] if above else 0, end)


def as_document(text: Any, title: Any = None, phrases: Any = None) -> Document:
    for name, value in (("document", text), ("title", title or "")):
        if not isinstance(value, str):
            raise TypeError(f"`{name}` must be a string, not {type(value).__name__}.")
    if phrases is None:
        return Document(text, title or "")
    spans: list[Span] = []
    for index, phrase in enumerate(phrases if isinstance(phrases, list | tuple) else [phrases]):
        floor = spans[-1][1] if spans else 0
        is_pair = isinstance(phrase, list | tuple) and len(phrase) == 2 and all(isinstance(x, int) for x in phrase)
        if not (is_pair and floor <= phrase[0] <= phrase[1] <= len(text)):
            raise ValueError(
                f"phrases[{index}] is {phrase!r}. Pass (start, end) offsets in order, without overlap, within the "
                f"document's {len(text)} characters."
            )
        spans.append((phrase[0], phrase[1]))
    if not spans and text.strip():
        raise ValueError("`phrases` is empty. Leave it out to have the document cut into phrases.")
    return Document(text, title or "", tuple(spans))


class Message(NamedTuple):
    from_agent: bool
    text: str


def as_history(dialogue: Any, agents: Iterable[str] = ()) -> list[Message]:
    """Tell the agent from the user by their roles or labels, or by the names of known `agents`.

    If that settles nothing, whoever spoke last is the user.
    """
    if isinstance(dialogue, str):
        turns = parse_lines(dialogue, _two_sides)
    else:
        checked = zip(as_turns(dialogue), dialogue, strict=True)
        turns = [turn._replace(speaker=item["role"]) if "role" in item else turn for turn, item in checked]
    spoken = [(str(turn.speaker or "").strip().casefold(), turn.text) for turn in turns if turn.text.strip()]
    if not spoken:
        raise ValueError('`dialogue` has no turn to reply to. Pass at least [{"role": "user", "content": "..."}].')
    labels = {label for label, _ in spoken}
    known = labels & {*_AGENTS, *(name.strip().casefold() for name in agents)}
    found = known or labels - (labels & _USERS or {spoken[-1][0]}) - {""}
    return [Message(label in found, text) for label, text in spoken]


def _two_sides(labels: list[str]) -> set[str]:
    """A support chat has two sides, so most labels that come once are speech: "Order 4412: can I return it?"."""
    agents, users = ({label for label in labels if label.casefold() in side} for side in (_AGENTS, _USERS))
    if not (agents or users):
        return set(labels) if len(labels) > 1 else set()
    if agents and users:
        return agents | users
    # One side goes by name. A name is answered, so a turn of the other side follows it.
    last = max(place for place, label in enumerate(labels) if label in agents | users)
    return set(labels[: last + 1]) | set(labels[last + 1 : last + 2] if agents else ())
