"""What QuISG and the span selector share: an encoder over windows, and spans scored on one scale across them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForQuestionAnswering,
    BatchEncoding,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers import initialization as init
from transformers.utils import ModelOutput

from .answering import ReadOptions, read
from .arguments import Request, parse_call, require_form
from .checkpoints import CheckpointModel
from .configuration_extractive import ExtractiveConfig
from .decoding import Reading
from .encoder import Encoded, WindowEncoder, without_pooler
from .heads import IMPOSSIBLE, SpanHead, ZeroLinear, at_own_precision, beam_search, span_loss, span_scores
from .layout import Batch, Kind, Questions
from .packing import Packing
from .pipeline_dialogue_qa import DialogueQAPipeline  # noqa: F401 (saving copies the files that a model's file imports)
from .precision import fitting_dtype
from .prepared import PreparedTexts


@dataclass
class SpanOutput(ModelOutput):
    """Each row is a window. Given only a tokenizer's own output, only the start and end logits are filled.

    Attributes:
        start_logits, end_logits: (windows, tokens); very low where a token is padding or was pruned.
        spans: (windows, beam_size², 2), the first and last token of each candidate.
        span_log_probs: (windows, beam_size²), under one softmax over the question's windows; -inf in spare slots.
        answer_logits: (windows), the log odds of all the window's spans together against no answer.
        no_answer_logits: (windows), from the no-answer head.
        key_mask: (windows, tokens), true in QuISG's key utterances.
    """

    loss: torch.Tensor | None = None
    start_logits: torch.Tensor | None = None
    end_logits: torch.Tensor | None = None
    spans: torch.Tensor | None = None
    span_log_probs: torch.Tensor | None = None
    answer_logits: torch.Tensor | None = None
    no_answer_logits: torch.Tensor | None = None
    key_mask: torch.Tensor | None = None


class ExtractiveModel(CheckpointModel):
    """Subclasses give `preprocessor` and `_valid_spans`, and may refine the states, the ranking and the loss."""

    config: ExtractiveConfig
    forms: tuple[str, ...]
    head_names = ("hint_embedding", "pruner", "extractor", "graph_network", "span_head", "count_head", "no_answer_head")
    # Heads cost little, and half precision would round their scores to a few percent.
    _keep_in_fp32_modules_strict = list(head_names)

    def __init__(self, config: ExtractiveConfig, base: PreTrainedModel | None, hints: int, pair_width: int) -> None:
        super().__init__(config)
        width = config.encoder_config.hidden_size
        self.reader = WindowEncoder(config, base, hints, prune=True)
        self.span_head = SpanHead(width, pair_width)
        self.no_answer_head = ZeroLinear(width, 1)
        self.prepared = PreparedTexts()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if getattr(module, "zero_init", False):
            init.zeros_(module.weight)
        elif gain := getattr(module, "xavier_gain", None):
            init.xavier_uniform_(module.weight, gain=gain)

    @classmethod
    def from_base(cls, name: str, options: dict[str, Any] | None = None, **loading: Any) -> Self:
        """An untrained model over the encoder `name`, keeping its QA head if it has one.

        `options` go to this model's config; `loading` (such as `revision`) goes to the encoder's `from_pretrained`.
        """
        base_config = AutoConfig.from_pretrained(name, **loading)
        has_head = any(kind.endswith("ForQuestionAnswering") for kind in base_config.architectures or ())
        loaded, report = (AutoModelForQuestionAnswering if has_head else AutoModel).from_pretrained(
            name,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **({} if has_head else without_pooler(base_config)),
            **loading,
        )
        if report["missing_keys"]:
            raise ValueError(f"{name} lacks weights that its encoder needs: {sorted(report['missing_keys'])[:5]}.")
        # A parent config hands its attention setting down, and an encoder left with none stops masking its padding.
        attention = loaded.config._attn_implementation
        config = cls.config_class(encoder_config=loaded.config, attn_implementation=attention, **(options or {}))
        model = cls._over(config, loaded.base_model, loading)
        if isinstance(getattr(loaded, "qa_outputs", None), nn.Linear):
            model.span_head.qa_outputs.load_state_dict(loaded.qa_outputs.state_dict())
        return model.eval()

    @classmethod
    def _over(cls, config: Any, base: PreTrainedModel, loading: dict[str, Any]) -> Self:
        return cls(config, base)  # type: ignore[call-arg]  # subclasses fill in the rest

    def set_base_dtype(self, dtype: torch.dtype | None = None) -> Self:
        """Cast the encoder and leave the heads, as loading with this `dtype` does. `None` is the device's fastest."""
        for module in self.children():
            if hasattr(module, "base"):
                module.base.to(dtype or fitting_dtype(self.device))
            if isinstance(module, WindowEncoder):
                module.use_int8(dtype is None)
        return self

    def preprocessor(self, tokenizer: PreTrainedTokenizerBase) -> Any:
        raise NotImplementedError

    def prepare_inputs(self, tokenizer: PreTrainedTokenizerBase, *args: Any, **kwargs: Any) -> BatchEncoding:
        """The inputs of `forward`, all windows in one batch, from the inputs that the pipeline takes."""
        preprocessor = self.preprocessor(tokenizer)
        questions = []
        for request in require_form(parse_call(*args, **kwargs).requests, self):
            query = preprocessor.query(request.question, preprocessor.tokenise(request.source))
            questions.append([preprocessor.features(query, window) for window in preprocessor.windows(query)])
        if not (questions and all(questions)):
            raise ValueError("There is nothing to read: pass at least one input, each with a text that is not empty.")
        return BatchEncoding(preprocessor.collate(questions)).to(self.device)

    def read(
        self, tokenizer: PreTrainedTokenizerBase, requests: Iterable[Request], options: ReadOptions = ReadOptions()
    ) -> Iterator[Reading]:
        """The ranked candidates of each request, whatever the length of its text."""
        if not self.config.trained:
            raise ValueError(f"The heads of this {type(self).__name__} are untrained. Train it with run_qa.py first.")
        return read(self, self.preprocessor(tokenizer), require_form(requests, self), options)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        gold_spans: torch.Tensor | None = None,
        max_answer_len: int | None = None,
        **structure: Any,
    ) -> SpanOutput:
        """Read windows. `structure` is the rest of what `prepare_inputs` returns; `layout.py` describes it."""
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        given = {"input_ids": input_ids, "attention_mask": mask, "token_type_ids": token_type_ids, **structure}
        batch = {name: value for name, value in given.items() if isinstance(value, torch.Tensor)}
        if "turn_ids" not in batch:
            kept, states, _ = self.reader(batch)
            starts, ends = kept.put_back(at_own_precision(self.span_head, states)[0], IMPOSSIBLE).unbind(2)
            return SpanOutput(start_logits=starts, end_logits=ends)

        targets = None if gold_spans is None else _answer_tokens(batch, gold_spans)
        (kept, states, loss), key_mask = self._encode(batch, targets)
        questions = Questions(batch["question_ids"][kept.rows])
        logits, pairs = self._span_terms(batch, kept, states)
        valid = self._valid_spans(batch, kept, max_answer_len or self.config.max_answer_len)
        gold = None if gold_spans is None else _gold_pairs(kept, gold_spans)
        scores = span_scores(logits, pairs, valid if gold is None else valid | gold)
        answer, no_answer = scores.logsumexp((1, 2)), at_own_precision(self.no_answer_head, states[:, 0])[:, 0].float()

        found: dict[str, Any] = {"key_mask": key_mask}
        found["start_logits"], found["end_logits"] = kept.put_back(logits, IMPOSSIBLE).unbind(2)
        found["answer_logits"] = kept.by_window(answer, IMPOSSIBLE)
        found["no_answer_logits"] = kept.by_window(no_answer, -IMPOSSIBLE)
        if gold is None:
            ranking = self._ranking(scores, logits, kept, key_mask)
            return SpanOutput(**found, **self._search(ranking, kept, questions))
        self.config.trained |= self.training
        which = self._span_loss(logits, scores, gold, questions)
        whether = questions.mean(self._window_loss(answer, no_answer, gold.any((1, 2)).float()))
        return SpanOutput(loss=(which + whether).mean() + loss, **found)

    def _encode(self, batch: Batch, targets: torch.Tensor | None) -> tuple[Encoded, torch.Tensor | None]:
        """The states that the heads read, and the key utterances if the model has such."""
        return self.reader(batch, targets), None

    def _span_terms(self, batch: Batch, kept: Packing, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Start and end logits (rows, slots, 2), and a term for each (start, end) pair."""
        return at_own_precision(self.span_head, states)

    def _valid_spans(self, batch: Batch, kept: Packing, max_length: int) -> torch.Tensor:
        """(start, end) pairs that are in order, short enough, and at places where a span may start and end."""
        can_start, can_end = (kept.take(batch["span_edges"]) & kept.real[..., None]).unbind(2)
        starts, ends = kept.positions[:, :, None], kept.positions[:, None]
        return can_start[:, :, None] & can_end[:, None] & (starts <= ends) & (ends < starts + max_length)

    def _ranking(self, scores: torch.Tensor, logits: torch.Tensor, kept: Packing, key_mask: Any) -> torch.Tensor:
        """The scores by which a span is chosen at inference."""
        return scores

    def _span_loss(
        self, logits: torch.Tensor, scores: torch.Tensor, gold: torch.Tensor, questions: Questions
    ) -> torch.Tensor:
        """For each question: which span it is."""
        return span_loss(scores, gold, questions)

    def _window_loss(self, answer: torch.Tensor, no_answer: torch.Tensor, holds: torch.Tensor) -> torch.Tensor:
        """For each window: whether the answer is there."""
        by_spans = binary_cross_entropy_with_logits(answer, holds, reduction="none")
        by_head = binary_cross_entropy_with_logits(no_answer, 1 - holds, reduction="none")
        return self.config.null_loss_weight * by_spans + self.config.no_answer_loss_weight * by_head

    def _search(self, scores: torch.Tensor, kept: Packing, questions: Questions) -> dict[str, torch.Tensor]:
        slots, values = beam_search(scores, self.config.beam_size)
        spans = kept.positions[..., None].take_along_dim(slots, 1)
        log_probs = values - questions.logsumexp(scores.logsumexp((1, 2)))[questions.of_window, None]
        spare = self.config.beam_size**2 - values.shape[1]
        return {
            "spans": kept.by_window(pad(spans, (0, 0, 0, spare)), 0),
            "span_log_probs": kept.by_window(pad(log_probs, (0, spare), value=-torch.inf), -torch.inf),
        }


def _gold_pairs(kept: Packing, gold_spans: torch.Tensor) -> torch.Tensor:
    """(rows, start, end)"""
    matches = (kept.positions[:, :, None, None] == gold_spans[kept.rows, None]) & kept.real[..., None, None]
    return (matches[:, :, None, :, 0] & matches[:, None, :, :, 1]).any(3)


def _answer_tokens(batch: Batch, gold_spans: torch.Tensor) -> torch.Tensor:
    """(windows, tokens): the gold spans, and all that a speaker says in a turn where the speaker is the answer."""
    turns = batch["turn_ids"]
    positions = torch.arange(turns.shape[1], device=turns.device)
    starts, ends = gold_spans[..., :1], gold_spans[..., 1:]  # (windows, spans, 1)
    first = gold_spans[..., 0].clamp(min=0)
    is_speaker = (batch["token_kinds"].gather(1, first) == Kind.NAME)[..., None]
    whole_turn = turns[:, None] == turns.gather(1, first)[..., None]
    return (((starts <= positions) & (positions <= ends)) | (is_speaker & whole_turn)).any(1)
