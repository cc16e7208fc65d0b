"""Turn a selector's spans into passages that a person can read alone: whole sentences, with a doubtful neighbour."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product, tee
from operator import itemgetter

from .answering import ReadOptions
from .arguments import Request
from .configuration_extractive import RankingConfig
from .decoding import Candidate, Reading
from .document import Document
from .phrases import Span

FEW_SENTENCES = 3
_MOST_BYTES = 700  # of a passage that we widened; no more tokens than that, so the generator has room for it


def with_passages(
    config: RankingConfig,
    read_spans: Callable[[Iterable[Request], ReadOptions], Iterator[Reading]],
    requests: Iterable[Request],
    options: ReadOptions,
) -> Iterator[Reading]:
    """A reading for each request. A caller who gave `phrases` or `max_answer_len` gets the spans as they are."""
    requests, copies = tee(requests)
    for reading, request in zip(read_spans(requests, options), copies, strict=True):
        if config.sentence_cost is None or options.max_answer_len or request.source.given_phrases is not None:
            yield reading
        else:
            yield replace(reading, candidates=passages(request.source, reading.candidates, config.sentence_cost))


def passages(document: Document, spans: Sequence[Candidate], sentence_cost: float) -> list[Candidate]:
    """Passages that do not overlap, by the probability of the spans that each holds, less a cost for its length."""
    places = [(span.start or 0, span.end or 0) for span in spans]
    ranked = []
    for (start, end), further in _stretches(document, places).items():
        held = sum(span.probability for span, (a, b) in zip(spans, places, strict=True) if start <= a and b <= end)
        ranked.append((held - sentence_cost * further, held, start, end))
    chosen: dict[Span, Candidate] = {}
    for worth, held, start, end in sorted(ranked, key=lambda item: -item[0]):
        text = document.text[start:end]
        if not any(text == other.text or (a < end and start < b) for (a, b), other in chosen.items()):
            chosen[start, end] = Candidate(text, 0, start, end, held, max(worth, 0.0))
    return list(chosen.values())


def _stretches(document: Document, places: Sequence[Span]) -> dict[Span, int]:
    """The whole sentences of each span, and of near spans together, with how many sentences follow the first.

    Spans are joined only within a line: two rows or list items are rival answers, and a reply must not mix them.
    """
    sentences, text = document.sentences[0], document.text
    firsts = [bisect_right(sentences, start, key=itemgetter(0)) - 1 for start, _ in places]
    lasts = [bisect_right(sentences, end - 1, key=itemgetter(0)) - 1 for _, end in places]

    def whole(first: int, last: int) -> Span | None:
        start, end = sentences[first][0], sentences[last][1]
        return (start, end) if len(text[start:end].encode(errors="replace")) <= _MOST_BYTES else None

    found = {whole(a, b) or place: b - a for place, a, b in zip(places, firsts, lasts, strict=True)}
    for first, last in product(sorted(set(firsts)), sorted(set(lasts))):
        if 0 < last - first < FEW_SENTENCES and (joined := whole(first, last)):
            gaps = (text[end:start] for (_, end), (start, _) in pairwise(sentences[first : last + 1]))
            if not any("\n" in gap or "\r" in gap for gap in gaps):
                found[joined] = last - first
    return found
