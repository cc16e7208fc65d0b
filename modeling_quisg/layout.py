"""What a batch of windows holds. Each row is one window, and each question's windows are adjacent rows.

| input | shape | holds |
|---|---|---|
| `input_ids`, `attention_mask`, `token_type_ids` | windows, tokens | as for any encoder |
| `question_ids` | windows | the question that the window belongs to, counted from 0 |
| `token_kinds` | windows, tokens | a `Kind` |
| `turn_ids`, `speaker_ids` | windows, tokens | the token's turn (in a document, its phrase) and speaker, else -1 |
| `span_edges` | windows, tokens, 2 | whether an answer may start, and may end, at the token |
| `offsets` | windows, tokens, 2 | the token's characters in its turn's text or the document, else -1 |
| `hints` | windows, tokens, hints | facts about the token that need no labels |
| `mentions` | windows, mentions, 3 | start, end (exclusive) and speaker of a name in the question or a scene note |
| `key_mask` | windows, tokens | optional: key utterances chosen outside the model |
| `gold_spans` | windows, spans, 2 | for training: first and last token of each right answer |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from .configuration_extractive import ExtractiveConfig
from .tokens import Tokens, text_encoder
from .windows import Windows

Batch = dict[str, torch.Tensor]
Ranker = Callable[[Any], np.ndarray]  # a query to the numbers of some windows, the likeliest to hold its answer first
_PADDED_WITH_MINUS_ONE = {"turn_ids", "speaker_ids", "offsets", "mentions", "gold_spans"}


class Kind(IntEnum):
    """The part that a token plays in its window."""

    SPECIAL = 0
    QUESTION = 1
    INTERROGATIVE = 2  # "who", "how many"
    NAME = 3  # of the speaker, heading a turn
    COLON = 4
    WORD = 5
    PHRASE_EDGE = 6  # the first or last word of a document's phrase


def blank_columns(ids: np.ndarray, kinds: np.ndarray, turn: int = -1) -> dict[str, np.ndarray]:
    """The arrays for a stretch of a window, with no place for an answer yet."""
    return {
        "input_ids": ids.astype(np.int64),
        "token_kinds": kinds,
        "turn_ids": np.full(len(ids), turn),
        "span_edges": np.zeros((len(ids), 2), bool),
        "offsets": np.full((len(ids), 2), -1),
    }


def join_columns(parts: Sequence[dict[str, np.ndarray]], second_type: int) -> dict[str, np.ndarray]:
    features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return features | {"token_type_ids": (features["turn_ids"] >= 0) * second_type}


@dataclass
class Tokenised:
    """A text tokenised once, turn by turn or phrase by phrase, for any number of queries."""

    texts: list[Tokens]
    searchable: dict[tuple[int, int], tuple[Windows, Ranker]] = field(default_factory=dict, kw_only=True)

    @cached_property
    def length(self) -> int:
        return sum(map(len, self.texts))


class WindowMaker:
    """The base of both preprocessors. Each adds `tokenise`, `query`, `windows`, `ranker`, `features` and `decode`."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: ExtractiveConfig) -> None:
        self.encoder = text_encoder(tokenizer)
        self.config = config

    def windows(self, query: Any, size: int | None = None, max_answer_len: int | None = None) -> Windows:
        """Windows that cover the text, of `size` of its tokens or as many as fit beside the query."""
        raise NotImplementedError

    def ranker(self, source: Any, windows: Windows) -> Ranker:
        raise NotImplementedError

    def search(self, query: Any, max_answer_len: int | None = None) -> tuple[Windows, np.ndarray]:
        """Short windows that cover the text, and their order. They are cut once, to fit beside the longest query."""
        overlap, known = self.config.overlap_for(max_answer_len), query.source.searchable
        size = min(max(self.config.search_window_tokens, 2 * overlap), self.config.least_room)
        if (size, overlap) not in known:
            windows = self.windows(query, size, max_answer_len)
            known[size, overlap] = windows, self.ranker(query.source, windows)
        windows, order = known[size, overlap]
        return windows, order(query)

    def collate(self, questions: Sequence[Sequence[dict[str, np.ndarray]]]) -> Batch:
        """Pad the window features of several questions into one batch."""
        windows = [window for question in questions for window in question]
        pad_token = self.config.encoder_config.pad_token_id or 0
        batch = {}
        for name in windows[0]:
            padding = pad_token if name == "input_ids" else -1 if name in _PADDED_WITH_MINUS_ONE else 0
            batch[name] = pad_sequence([torch.from_numpy(window[name]) for window in windows], True, padding)
        lengths = torch.tensor([len(window["input_ids"]) for window in windows])
        batch["attention_mask"] = (torch.arange(batch["input_ids"].shape[1]) < lengths[:, None]).long()
        batch["question_ids"] = torch.tensor([index for index, question in enumerate(questions) for _ in question])
        return batch


class Questions:
    """Which of some windows belong together, given their `question_ids`."""

    def __init__(self, ids: torch.Tensor) -> None:
        distinct, self.of_window, counts = ids.unique_consecutive(return_inverse=True, return_counts=True)
        self.sizes: list[int] = counts.tolist()
        self._others = distinct[:, None] != ids

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        """From a value for each window to one for each question."""
        return values.masked_fill(self._others, 0).sum(1)

    def logsumexp(self, values: torch.Tensor) -> torch.Tensor:
        return values.masked_fill(self._others, -torch.inf).logsumexp(1)

    def mean(self, values: torch.Tensor, counts: torch.Tensor | None = None) -> torch.Tensor:
        """Each question's sum over its number of windows, or over the sum of their `counts`."""
        return self.sum(values) / self.sum(torch.ones_like(values) if counts is None else counts).clamp(min=1)
