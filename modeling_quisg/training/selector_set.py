"""The selector's training items: a window that holds the gold passage, and some that do not."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..document_features import DocumentPreprocessor
from .grounded_formats import GroundedExample, without_gold_section
from .mixing import MixedSet, add_others, check_crops, crop
from .sources import ExampleSet, Source


class SelectorSet(MixedSet):
    def __init__(self, sets: Sequence[ExampleSet], preprocessor: DocumentPreprocessor, seed: int) -> None:
        super().__init__(sets, seed)
        check_crops(sets, preprocessor.config.overlap_for(None))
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
        chosen = [rng.choice(best)] if best else []
        others = [window for window, count in zip(windows, held, strict=True) if not count]
        items = []
        for window in add_others(self.preprocessor, query, chosen, others, source, rng):
            features = self.preprocessor.features(query, window)
            inside = np.isin(features["turn_ids"], list(gold))
            if not self.preprocessor.config.restrict_to_phrases:
                inside &= (features["offsets"][:, 0] < end) & (start < features["offsets"][:, 1])
            tokens = np.flatnonzero(inside).tolist() or [-1]
            items.append(features | {"gold_spans": np.array([[tokens[0], tokens[-1]]])})
        return items
