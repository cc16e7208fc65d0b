"""Turn a selector's spans into passages that a person can read alone: whole sentences, with a doubtful neighbour."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import attrgetter
from typing import Any

from .answering import ReadOptions
from .configuration_extractive import RankingConfig
from .decoding import Candidate, Reading
from .document import Document
from .phrases import Span

FEW_SENTENCES = 3
_MOST_BYTES = 700  # of a passage that we widened; no more tokens than that, so the generator has room for it
_CORE_COST = 0.2  # a neighbour is part of the core if it has this share of the passage's probability
_BELIEVED = 0.5  # of the likeliest stretch's probability


def with_passages(config: RankingConfig, reading: Reading, options: ReadOptions) -> Reading:
    """A caller who gave `phrases` or `max_answer_len` gets the spans as they are."""
    document = reading.document
    if config.sentence_cost is None or options.max_answer_len or not document or document.given_phrases is not None:
        return reading
    found = passages(document, tempered(reading.candidates, config.passage_temperature), config.sentence_cost)
    return replace(reading, candidates=[with_core(document, passage, reading.candidates) for passage in found])


def with_core(document: Document, passage: Candidate, spans: Sequence[Candidate]) -> Candidate:
    """A person can pass over a doubtful neighbour. A generator would as soon answer from it, so it gets less."""
    inside = [own for span in spans for own in span.at_each_place() if _holds(passage, own)]
    return passage._replace(core=next(iter(passages(document, tempered(inside, 1), _CORE_COST)), None))


def tempered(spans: Sequence[Candidate], temperature: float) -> list[Candidate]:
    """A selector is surer of itself than it should be on pages unlike its training data. Above 1 evens that out."""
    weights = [max(span.probability, 1e-30) ** (1 / temperature) for span in spans]
    return [span._replace(probability=weight / sum(weights)) for span, weight in zip(spans, weights, strict=True)]


def passages(document: Document, spans: Sequence[Candidate], sentence_cost: float) -> list[Candidate]:
    """Passages that do not overlap, by the probability of the spans that each holds, less a cost for its length."""
    spans = [own for span in spans for own in span.at_each_place()]
    by_text: dict[str, list[Candidate]] = defaultdict(list)
    for (start, end), further in _stretches(document, spans).items():
        stretch = Candidate(document.text[start:end], 0, start, end, 0.0)
        held = sum(span.probability for span in spans if _holds(stretch, span))
        by_text[stretch.text].append(stretch._replace(probability=held, support=held - sentence_cost * further))
    chosen: list[Candidate] = []
    for passage in sorted(map(_at_best_place, by_text.values()), key=lambda passage: -passage.support):
        if not any(_overlap(passage, other) for other in chosen):
            chosen.append(passage._replace(support=max(passage.support, 0.0)))
    return chosen


def _at_best_place(repeats: Sequence[Candidate]) -> Candidate:
    """A passage that a page repeats word for word is one answer."""
    best = max(repeats, key=attrgetter("support"))
    others: list[Candidate] = []
    for own in repeats:
        others += [] if any(_overlap(own, other) for other in (best, *others)) else [own]
    more = sum(own.probability for own in others)
    return best._replace(probability=best.probability + more, support=best.support + more)


def _holds(outer: Any, inner: Any) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _overlap(a: Any, b: Any) -> bool:
    return a.start < b.end and b.start < a.end


def _stretches(document: Document, spans: Sequence[Candidate]) -> dict[Span, int]:
    """The whole sentences of each span, and of near spans together, with how many further sentences to pay for.

    Two rows or list items are rival answers, which a reply must not mix. So a stretch is a few sentences of one block,
    unless the selector itself believes in a longer one, such as a list of steps.
    """
    sentences = document.whole_sentences
    by_range: dict[tuple[int, int], list[Candidate]] = defaultdict(list)
    for span in spans:
        edges = span.start or 0, (span.end or 0) - 1
        first, last = (bisect_right(sentences, edge, key=attrgetter("start")) - 1 for edge in edges)
        by_range[first, last].append(span)
    belief = {pair: sum(span.probability for span in own) for pair, own in by_range.items()}
    found: dict[Span, int] = {}
    for first, last in product(*(sorted(set(side)) for side in zip(*by_range, strict=True))) if spans else ():
        is_few = 0 <= last - first < FEW_SENTENCES and sentences[first].block == sentences[last].block
        if is_few or belief.get((first, last), -1) >= _BELIEVED * max(belief.values()):
            start, end = sentences[first].start, sentences[last].end
            fits = len(document.text[start:end].encode(errors="replace")) <= _MOST_BYTES
            bare = [(span.start or 0, span.end or 0) for span in by_range[first, last]]
            found |= dict.fromkeys([(start, end)] if fits else bare, min(last - first, FEW_SENTENCES - 1))
    return found
