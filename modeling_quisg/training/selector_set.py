"""The selector's training items: a window that holds the gold passage, and some that do not."""

import copy
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import torch

from ..document import Document
from ..document_features import DocumentPreprocessor, TokenisedDocument
from ..matcher import Matcher
from .grounded_formats import GroundedExample, as_excerpt, without_gold_section
from .mixing import MixedSet, add_others, check_crops, crop
from .sources import ExampleSet, Source


class _KnownVectors:
    """Embeds the `texts` once on a GPU, and any other on the CPU: a data loader's workers cannot use CUDA."""

    def __init__(self, matcher: Matcher, texts: list[str], device: torch.device) -> None:
        self._known = dict(zip(texts, copy.deepcopy(matcher).to(device)(texts), strict=True))
        self._matcher = copy.deepcopy(matcher).to("cpu", torch.float32)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self._known]:
            self._known.update(zip(new, self._matcher(new), strict=True))
        return np.array([self._known[text] for text in texts])


def _texts_to_embed(sets: Sequence[ExampleSet]) -> list[str]:
    documents = {example.document for _, examples in sets for example in examples}
    documents |= {replace(document, given_phrases=None) for document in documents}
    texts = {document.text[start:end] for document in documents for start, end in document.sentences[0]}
    return sorted(texts | {turn.text for _, examples in sets for example in examples for turn in example.history})


class SelectorSet(MixedSet):
    def __init__(
        self, sets: Sequence[ExampleSet], preprocessor: DocumentPreprocessor, seed: int, device: torch.device
    ) -> None:
        super().__init__(sets, seed)
        check_crops(sets, preprocessor.config.overlap_for(None))
        if isinstance(preprocessor.embed, Matcher) and device.type != "cpu":
            preprocessor.embed = _KnownVectors(preprocessor.embed, _texts_to_embed(sets), device)
        self.preprocessor = preprocessor

    @cached_property
    def _tokenise(self) -> Callable[[Document], TokenisedDocument]:
        """Made at the first draw, because such a cache cannot be sent to a loader's workers."""
        return lru_cache(maxsize=2048)(self.preprocessor.tokenise)

    def draw(self, source: Source, example: GroundedExample, rng: random.Random) -> list[dict[str, np.ndarray]]:
        if rng.random() < source.own_phrases:
            example = replace(example, document=replace(example.document, given_phrases=None))
        if rng.random() < source.uncovered:
            example = without_gold_section(example)
        if rng.random() < source.excerpts:
            example = as_excerpt(example, rng)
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
