"""Agent turns with the passage that they rest on, from doc2dial's files or from users' own help pages."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..arguments import Request
from ..document import Document, Message, as_document, as_history
from ..phrases import Span, trim

Record = dict[str, Any]
_BESIDE = (0, 0, 0, 1, 2, 4)  # sentences on one side of an excerpt
_MIN_REQUEST_WORDS = 5  # after a bare "yes", almost any section would do, so taking one out leaves nothing uncovered


@dataclass
class GroundedExample:
    """One agent turn. `span` is `None` when the document does not cover the request, or when it is not `labelled`."""

    id: str
    history: list[Message]
    document: Document
    span: Span | None
    reply: str | None
    labelled: bool = True
    predicted: Sequence[tuple[Span, float]] = ()  # a selector's best spans, for a generator that marginalises

    @property
    def follow_up(self) -> bool:
        """An agent turn after another is trained on and never scored."""
        return self.history[-1].from_agent

    @property
    def request(self) -> Request:
        return Request(self.history, self.document, "document")

    @property
    def golds(self) -> list[str] | None:
        if not self.labelled:
            return None
        return [self.document.text[self.span[0] : self.span[1]]] if self.span else []


def doc2dial_pages(dialogues: Record, documents: Record) -> list[Record]:
    """Each document of doc2dial with its dialogues."""
    pages = []
    for domain, by_document in dialogues["dial_data"].items():
        for name, own in by_document.items():
            if name not in documents["doc_data"].get(domain, ()):
                raise ValueError(f"doc2dial has no document {name!r} in the domain {domain!r}")
            pages.append({**documents["doc_data"][domain][name], "doc2dial": own})
    return pages


def grounded_examples_of(page: Record, name: str) -> Iterator[GroundedExample]:
    return _doc2dial(page) if "doc2dial" in page else _own(page, name)


def _doc2dial(page: Record) -> Iterator[GroundedExample]:
    phrases = {key: (span["start_sp"], span["end_sp"]) for key, span in page["spans"].items()}
    # Versions of one page differ by a number after the title.
    document = Document(page["doc_text"], re.sub(r"#\d+$", "", page["title"]), tuple(sorted(phrases.values())))
    for dialogue in page["doc2dial"]:
        turns = dialogue["turns"]
        history = [Message(turn["role"] == "agent", turn["utterance"]) for turn in turns]
        for index, before in enumerate(turns, start=1):
            name = f"{dialogue['dial_id']}_{before['turn_id']}"
            if index == len(turns) and before["role"] == "user" and not any("references" in turn for turn in turns):
                yield GroundedExample(name, history, document, None, None, labelled=False)
            elif index < len(turns) and turns[index]["role"] == "agent" and "references" in turns[index]:
                spans = [phrases[reference["sp_id"]] for reference in turns[index]["references"]]
                span = trim(document.text, (min(spans)[0], max(spans)[1])) if spans else None
                yield GroundedExample(name, history[:index], document, span, turns[index]["utterance"])


def _own(page: Record, name: str) -> Iterator[GroundedExample]:
    """An agent turn with a `grounding` key is an example. A dialogue that ends with the user is one to predict."""
    document = as_document(page["text"], page.get("title"), page.get("phrases"))
    for number, dialogue in enumerate(page["dialogues"]):
        history = as_history(dialogue, (str(turn.get("speaker")) for turn in dialogue if turn.get("grounding")))
        if len(history) != len(dialogue):
            raise ValueError(f"dialogue {number} has a blank turn.")
        for index, (message, turn) in enumerate(zip(history, dialogue, strict=True)):
            if turn.get("grounding") and not (index and message.from_agent):
                raise ValueError(f"dialogue {number}, turn {index} has a grounding, and is not an agent's reply.")
            if index and message.from_agent and "grounding" in turn:
                span = _find(document.text, turn["grounding"], turn.get("start"), f"dialogue {number}, turn {index}")
                yield GroundedExample(f"{name}-{number}-{index}", history[:index], document, span, message.text)
        if not history[-1].from_agent:
            yield GroundedExample(f"{name}-{number}-{len(history)}", history, document, None, None, labelled=False)


def _find(text: str, grounding: str | None, start: int | None, place: str) -> Span | None:
    if grounding is None:
        return None
    if start is None and text.count(grounding) > 1:
        raise ValueError(f'{place}: the page has {grounding[:60]!r} more than once. Give its offset as "start".')
    start = text.find(grounding) if start is None else start
    if start < 0 or not grounding.strip() or not text.startswith(grounding, start):
        raise ValueError(f"{place}: the grounding {grounding[:60]!r} does not match the page's text.")
    return trim(text, (start, start + len(grounding)))


def with_neighbours(example: GroundedExample, rng: random.Random) -> GroundedExample:
    """The gold span with up to two phrases more on each side, as a selector often gives it."""
    if example.span is None:
        return example
    (start, end), phrases = example.span, example.document.phrases
    starts = [start, *(a for a, _ in reversed(phrases) if a < start)]
    ends = [end, *(b for _, b in phrases if b > end)]
    before, after = rng.choice([(0, 1), (1, 0), (0, 2), (2, 0), (1, 1)])
    return replace(example, span=(starts[: before + 1][-1], ends[: after + 1][-1]))


def as_excerpt(example: GroundedExample, rng: random.Random) -> GroundedExample:
    """Only the gold span's sentences, or any one if there is no span, and at times a few before or after."""
    sentences = example.document.sentences[0]
    a, b = example.span or rng.choice(sentences or [(0, 0)])
    held = [number for number, (start, end) in enumerate(sentences) if start < b and a < end]
    if not held:
        return example
    kept = sentences[max(held[0] - rng.choice(_BESIDE), 0) : held[-1] + rng.choice(_BESIDE) + 1]
    start, end = min(a, kept[0][0]), max(b, kept[-1][1])
    document = Document(example.document.text[start:end], example.document.title)
    return replace(example, document=document, span=example.span and (a - start, b - start))


def without_gold_section(example: GroundedExample) -> GroundedExample:
    """The same request put to the page without the section that answers it, where that makes a fair case."""
    document, request = example.document, example.history[-1]
    if example.span is None or request.from_agent or len(request.text.split()) < _MIN_REQUEST_WORDS:
        return example
    start, end = document.section_of(example.span)[1]
    phrases = [(a, b) for a, b in document.phrases if b <= start]
    phrases += [(a - end + start, b - end + start) for a, b in document.phrases if a >= end]
    rest = Document(document.text[:start] + document.text[end:], document.title, tuple(phrases))
    return replace(example, document=rest, span=None, reply=None) if len(phrases) > 3 else example
