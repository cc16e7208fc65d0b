"""The span selector of Daheim et al. (2021): the passage of a document that the agent's next turn rests on."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .answering import ReadOptions
from .arguments import Request
from .checkpoints import hub_options
from .configuration_selector import BiaffineConfig
from .decoding import Reading
from .document_features import DocumentPreprocessor, hint_count
from .heads import IMPOSSIBLE, ZeroLinear, at_own_precision, span_loss
from .layout import Batch, Questions
from .matcher import Matcher
from .modeling_extractive import ExtractiveModel
from .packing import Packing
from .passages import with_passages


class BiaffineForSpanSelection(ExtractiveModel):
    """Scores spans that start and end at phrase edges, by start + end + a biaffine term, under one softmax."""

    config_class = BiaffineConfig
    config: BiaffineConfig
    forms = ("document",)

    def __init__(
        self, config: BiaffineConfig, base: PreTrainedModel | None = None, matcher: Matcher | None = None
    ) -> None:
        hints = hint_count(bool(config.matcher_config))
        super().__init__(config, base, hints, pair_width=config.pair_width if config.biaffine else 0)
        counts = config.counted_phrases * config.biaffine
        self.count_head = ZeroLinear(config.encoder_config.hidden_size, 2 * counts) if counts else None
        self.matcher = matcher or (Matcher(config.matcher_config) if config.matcher_config else None)
        self.post_init()

    @classmethod
    def _over(cls, config: Any, base: PreTrainedModel, loading: dict[str, Any]) -> Any:
        if not config.matcher_model:
            return cls(config, base)
        if not config.hint_after_layer:
            raise ValueError("`matcher_model` speaks through the hints, so it needs a `hint_after_layer`.")
        matcher = Matcher.from_base(config.matcher_model, revision=config.matcher_revision, **hub_options(loading))
        config.matcher_config = matcher.settings
        return cls(config, base, matcher)

    def preprocessor(self, tokenizer: PreTrainedTokenizerBase) -> DocumentPreprocessor:
        return DocumentPreprocessor(tokenizer, self.config, self.matcher)

    def read(
        self, tokenizer: PreTrainedTokenizerBase, requests: Iterable[Request], options: ReadOptions = ReadOptions()
    ) -> Iterator[Reading]:
        return (with_passages(self.config, own, options) for own in self.read_spans(tokenizer, requests, options))

    def read_spans(
        self, tokenizer: PreTrainedTokenizerBase, requests: Iterable[Request], options: ReadOptions
    ) -> Iterator[Reading]:
        """The n-best list of each request."""
        return super().read(tokenizer, requests, options)

    def _span_terms(self, batch: Batch, kept: Packing, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """A span's first and last token each also score its number of phrases, which attention counts poorly."""
        logits, pairs = super()._span_terms(batch, kept, states)
        if self.count_head is None:
            return logits, pairs
        from_start, from_end = at_own_precision(self.count_head, states).float().chunk(2, dim=2)
        phrases = kept.take(batch["turn_ids"])[:, None]
        further = (phrases - phrases.mT).clamp(0, self.config.counted_phrases - 1)
        return logits, pairs + from_start.gather(2, further) + from_end.mT.gather(1, further)

    def _valid_spans(self, batch: Batch, kept: Packing, max_length: int) -> torch.Tensor:
        valid = super()._valid_spans(batch, kept, max_length)
        if not self.config.restrict_to_phrases:
            return valid
        # One phrase is a span however long it is, or its text could never be chosen.
        phrases = kept.take(batch["turn_ids"])[:, None]
        return valid | (super()._valid_spans(batch, kept, self.config.window_tokens) & (phrases.mT == phrases))

    def _span_loss(
        self, logits: torch.Tensor, scores: torch.Tensor, gold: torch.Tensor, questions: Questions
    ) -> torch.Tensor:
        if self.config.biaffine:
            return super()._span_loss(logits, scores, gold, questions)
        losses = []  # the independent head: one softmax over starts, and one over ends
        for own, other_side in zip((logits - logits[:, :1]).unbind(2), (2, 1), strict=True):
            allowed = (scores > IMPOSSIBLE).any(other_side)
            losses.append(span_loss(own.masked_fill(~allowed, IMPOSSIBLE), gold.any(other_side), questions))
        return torch.stack(losses).mean(0)
