"""Histories and documents to the selector's inputs, for training, evaluation and the pipeline alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from transformers import PreTrainedTokenizerBase

from .configuration_selector import BiaffineConfig
from .decoding import Reading, decode, rank
from .dialogue import Turn
from .document import Document, Message
from .history import history_ids
from .layout import Kind, Ranker, Tokenised, WindowMaker, blank_columns, join_columns
from .meaning_hints import MEANING_HINTS, Embed, MeaningIndex
from .phrase_hints import HINTS, PhraseIndex
from .windows import Piece, Windows, cut_windows

_HINT_SIZE = 3.0  # hints enter through weights that start at zero; larger inputs let a short run learn to use them


def hint_count(with_meaning: bool) -> int:
    return HINTS + MEANING_HINTS * with_meaning


@dataclass
class TokenisedDocument(Tokenised):
    document: Document
    indexes: list[PhraseIndex | MeaningIndex]


@dataclass
class DocumentQuery:
    """A history and a document. `head` is how each window begins: `[CLS] history [SEP]`."""

    source: TokenisedDocument
    head: dict[str, np.ndarray]
    hints: np.ndarray


class DocumentPreprocessor(WindowMaker):
    """Lays out windows as `[CLS] history, newest first [SEP] phrases [SEP]`. Phrases stand where QuISG has turns."""

    config: BiaffineConfig

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: BiaffineConfig, embed: Embed | None = None) -> None:
        super().__init__(tokenizer, config)
        self.embed = embed

    def tokenise(self, document: Document) -> TokenisedDocument:
        texts = self.encoder.encode([document.text[start:end] for start, end in document.phrases])
        meanings = [MeaningIndex(document, self.embed)] if self.embed and texts else []
        return TokenisedDocument(texts, document, [PhraseIndex(document), *meanings])

    def query(self, history: Sequence[Message], source: TokenisedDocument) -> DocumentQuery:
        ids = history_ids(self.encoder, history, self.config.history_tokens, self.config.max_question_tokens)
        head = self._columns(np.array([*self.encoder.opening, *ids, *self.encoder.middle]), Kind.QUESTION)
        hints = np.hstack([index.hints(history) for index in source.indexes]) if source.texts else np.zeros(0)
        return DocumentQuery(source, head, hints)

    def windows(self, query: DocumentQuery, size: int | None = None, max_answer_len: int | None = None) -> Windows:
        lengths = [len(text) for text in query.source.texts]
        room = self.config.window_tokens - len(query.head["input_ids"]) - 1
        return cut_windows(
            lengths, [0] * len(lengths), min(size or room, room), self.config.overlap_for(max_answer_len)
        )

    def ranker(self, source: TokenisedDocument, windows: Windows) -> Ranker:
        """By how well a window's best phrase fits the history."""
        weights = np.concatenate([index.search_weights for index in source.indexes])

        def order(query: DocumentQuery) -> np.ndarray:
            fit = query.hints @ weights
            return np.argsort([-fit[w[0].turn : w[-1].turn + 1].max() for w in windows], kind="stable")

        return order

    def features(self, query: DocumentQuery, window: Sequence[Piece]) -> dict[str, np.ndarray]:
        """The arrays of one window. `layout.py` says what each holds."""
        parts = [query.head]
        for phrase, start, end in window:
            tokens = query.source.texts[phrase]
            columns = self._columns(tokens.ids[start:end], Kind.WORD, phrase)
            columns["token_kinds"][[0, -1]] = Kind.PHRASE_EDGE
            columns["offsets"][:] = tokens.offsets[start:end] + query.source.document.phrases[phrase][0]
            if not self.config.restrict_to_phrases:
                columns["span_edges"][:] = tokens.edges[start:end]
            columns["span_edges"][0, 0] = columns["span_edges"][-1, 1] = True
            columns["hints"][:, 2:] = query.hints[phrase] * _HINT_SIZE
            columns["hints"][0, 0] = columns["hints"][-1, 1] = _HINT_SIZE
            parts.append(columns)
        closing = self._columns(np.array([self.encoder.separator]), Kind.SPECIAL)
        features = join_columns([*parts, closing], self.encoder.second_type)
        features["token_type_ids"][-1] = self.encoder.second_type
        return features

    def decode(self, query: DocumentQuery, arrays: dict[str, np.ndarray]) -> Reading:
        """The n best distinct spans, with probabilities that sum to 1. All offsets count into the whole document."""
        whole = [Turn(None, query.source.document.text)] * len(query.source.texts)
        reading = decode(self.config, whole, arrays)
        best = sorted(reading.candidates, key=lambda candidate: -candidate.probability)[: self.config.n_best]
        total = sum(candidate.probability for candidate in best)
        shares = [candidate._replace(probability=candidate.probability / total) for candidate in best]
        return replace(reading, candidates=rank(shares, self.config.overlap_weight), document=query.source.document)

    def _columns(self, ids: np.ndarray, kind: Kind, phrase: int = -1) -> dict[str, np.ndarray]:
        hints = np.zeros((len(ids), hint_count(bool(self.embed))), np.float32)
        return blank_columns(ids, np.full(len(ids), kind), phrase) | {"hints": hints}
