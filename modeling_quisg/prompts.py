"""What the generator reads and writes, for training and for replying alike."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from .configuration_cascade import CascadeConfig
from .decoding import Candidate
from .document import Document, Message
from .history import history_ids
from .passages import tempered
from .phrases import Span, row_and_header
from .tokens import text_encoder

_MAX_TITLE_TOKENS = 48
_LONGEST_WORD = 40  # characters looked at for each neighbouring word


class Grounded(NamedTuple):
    """A turn to write. `spans` are (span, probability), the likeliest first; several make a mixture."""

    history: Sequence[Message]
    document: Document
    spans: Sequence[tuple[Span, float]]

    @property
    def passage(self) -> str:
        start, end = self.spans[0][0]
        return self.document.text[start:end]


def likeliest_spans(candidates: Sequence[Candidate]) -> list[tuple[Span, float]]:
    """The candidates' spans, or those of their cores, with their probabilities renormalised."""
    shares = [(own.core or own, own.probability) for own in tempered(candidates, 1)]
    return [((span.start or 0, span.end or 0), share) for span, share in shares]


class Prompter:
    """Lays out `[CLS] history, newest first [SEP] title: ... [SEP] passage: ... [SEP]`."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: CascadeConfig) -> None:
        self.encoder, self.config = text_encoder(tokenizer), config
        self.length = config.generator_config.max_position_embeddings

    def collate(self, turns: Sequence[Grounded]) -> dict[str, torch.Tensor]:
        """A row for each span of each turn, with as many rows for every turn, and `log_weights` (turns, spans)."""
        width = max(len(turn.spans) for turn in turns)
        filled = [[*turn.spans, *[(turn.spans[0][0], 0.0)] * (width - len(turn.spans))] for turn in turns]
        rows = [torch.tensor(self._ids(turn, span)) for turn, own in zip(turns, filled, strict=True) for span, _ in own]
        return {
            "input_ids": pad_sequence(rows, True, self.config.generator_config.pad_token_id),
            "attention_mask": pad_sequence([torch.ones_like(row) for row in rows], True),
            "log_weights": torch.tensor([[weight for _, weight in own] for own in filled]).log(),
        }

    def labels(self, replies: Sequence[str]) -> torch.Tensor:
        rows = [
            [*self.encoder.opening, *tokens.ids.tolist(), self.encoder.separator]
            for tokens in self.encoder.encode(replies)
        ]
        return pad_sequence([torch.tensor(row) for row in rows], True, -100)

    def source_texts(self, turn: Grounded) -> list[str]:
        """All that the reply may draw on."""
        passages = [self._passage(turn.document, span) for span, _ in turn.spans]
        return [*passages, turn.document.title, *(message.text for message in turn.history)]

    def _passage(self, document: Document, span: Span) -> str:
        text, (start, end), reads = document.text, span, self.config.generator_reads
        if reads == "span+heading" and (heading := document.section_of(span)[0]):
            return f"{text[heading[0] : heading[1]]} // {text[start:end]}"
        if reads == "span+neighbours":
            count = self.config.neighbour_words
            before = text[max(start - count * _LONGEST_WORD, 0) : start].split()[-count:]
            after = text[end : end + count * _LONGEST_WORD].split()[:count]
            return " ".join([*before, "//", text[start:end], "//", *after])
        if reads == "span+header" and (header := row_and_header(text, start)[1].strip()):
            return f"{header} // {text[start:end]}"
        return text if reads == "document" else text[start:end]

    def _ids(self, turn: Grounded, span: Span) -> list[int]:
        separator = self.encoder.separator
        texts = [f"title: {turn.document.title}", f"passage: {self._passage(turn.document, span)}"]
        title, passage = (tokens.ids.tolist() for tokens in self.encoder.encode(texts))
        middle = [separator, *title[:_MAX_TITLE_TOKENS], separator]
        room = self.length - len(self.encoder.opening) - len(middle) - 1
        # The paper's whole-document baseline loses the document's end. A span is never cut.
        free = room // 2 if self.config.generator_reads == "document" else room - len(passage)
        history = history_ids(self.encoder, turn.history, min(self.config.history_tokens, free), free)
        return [*self.encoder.opening, *history, *middle, *passage[: room - len(history)], separator]
