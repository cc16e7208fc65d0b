"""The selector's training items: a window that holds the gold passage, and some that do not."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..document import Document
from ..document_features import DocumentPreprocessor
from .grounded_formats import GroundedExample
from .mixing import MixedSet, add_others, crop, most_central
from .sources import ExampleSet, Source

_MIN_REQUEST_WORDS = 5  # after a bare "yes", almost any section would do, so taking one out leaves nothing uncovered


class SelectorSet(MixedSet):
    def __init__(self, sets: Sequence[ExampleSet], preprocessor: DocumentPreprocessor, seed: int) -> None:
        super().__init__(sets, seed)
        self.preprocessor = preprocessor
        self._tokenise = lru_cache(maxsize=2048)(preprocessor.tokenise)

    def draw(self, source: Source, example: GroundedExample, rng: random.Random) -> list[dict[str, np.ndarray]]:
        if rng.random() < source.own_phrases:
            example = replace(example, document=replace(example.document, given_phrases=None))
        if rng.random() < source.uncovered:
            example = without_gold_section(example)
        tokenised = self._tokenise(example.document)
        query = self.preprocessor.query(example.history, tokenised)
        windows = crop(lambda size: self.preprocessor.windows(query, size), source, rng)
        start, end = example.span or (0, 0)
        gold = {number for number, (a, b) in enumerate(tokenised.document.phrases) if a < end and start < b}
        held = [len(gold & {piece.turn for piece in window}) for window in windows]
        # A passage longer than the crop is labelled as far as it goes.
        best = [window for window, count in zip(windows, held, strict=True) if count == max(held) > 0]
        chosen = [most_central(best, min(gold), max(gold))] if best else []
        others = [window for window, count in zip(windows, held, strict=True) if not count]
        items = []
        for window in add_others(query, chosen, others, source, rng):
            features = self.preprocessor.features(query, window)
            inside = np.isin(features["turn_ids"], list(gold))
            if not self.preprocessor.config.restrict_to_phrases:
                inside &= (features["offsets"][:, 0] < end) & (start < features["offsets"][:, 1])
            tokens = np.flatnonzero(inside).tolist() or [-1]
            items.append(features | {"gold_spans": np.array([[tokens[0], tokens[-1]]])})
        return items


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
