"""QuISG (Li et al., 2023): extractive question answering over multi-party dialogue."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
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

from .arguments import parse_call
from .checkpoints import refuse_partial
from .configuration_qa import QuISGConfig
from .encoder import Encoded, WindowEncoder, without_pooler
from .features import Preprocessor
from .graph import build_graph
from .graph_attention import GraphNetwork, TransformerLayers
from .heads import IMPOSSIBLE, SpanHead, ZeroLinear, at_own_precision, beam_search, span_loss, span_scores
from .key_utterances import KeyUtteranceExtractor, list_units, select_key_turns
from .layout import Kind, rows_by_question
from .pipeline_dialogue_qa import DialogueQAPipeline  # noqa: F401 (saving copies the files that this one imports)

Batch = dict[str, torch.Tensor]


@dataclass
class QuISGOutput(ModelOutput):
    """Each row is a window. Given no dialogue structure, only the start and end logits are filled.

    Attributes:
        start_logits, end_logits: (windows, tokens); very low where a token is padding or was pruned.
        spans: (windows, beam_size², 2), the first and last token of each candidate.
        span_log_probs: (windows, beam_size²), under one softmax over the question's windows; -inf in spare slots.
        answer_logits: (windows), the log odds of all the window's spans together against no answer.
        no_answer_logits: (windows), from the paper's no-answer head.
        key_mask: (windows, tokens), true in the key utterances.
    """

    loss: torch.Tensor | None = None
    start_logits: torch.Tensor | None = None
    end_logits: torch.Tensor | None = None
    spans: torch.Tensor | None = None
    span_log_probs: torch.Tensor | None = None
    answer_logits: torch.Tensor | None = None
    no_answer_logits: torch.Tensor | None = None
    key_mask: torch.Tensor | None = None


class QuISGForQuestionAnswering(PreTrainedModel):
    """An encoder, a key-utterance extractor, a graph network over the key utterances, and span and no-answer heads."""

    config_class = QuISGConfig
    config: QuISGConfig
    _auto_class = "AutoModel"
    _supports_sdpa = True
    accepts_loss_kwargs = False
    head_names = ("hint_embedding", "pruner", "extractor", "graph_network", "span_head", "no_answer_head")
    # Heads cost little, and half precision would round their scores to a few percent.
    _keep_in_fp32_modules_strict = list(head_names)

    def __init__(self, config: QuISGConfig, base: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        width = config.encoder_config.hidden_size
        extracts = config.key_utterances == "extractor"
        self.reader = WindowEncoder(config, base, hints=1, prune=True)
        self.key_reader = WindowEncoder(config, copy.deepcopy(base)) if extracts and config.separate_extractor else None
        self.extractor = KeyUtteranceExtractor(width) if extracts else None
        network = {"attention": GraphNetwork, "transformer": TransformerLayers}.get(config.graph)
        self.graph_network = network(config) if network else None
        self.span_head = SpanHead(width, config.pair_width)
        self.no_answer_head = ZeroLinear(width, 1)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if getattr(module, "zero_init", False):
            init.zeros_(module.weight)
        elif gain := getattr(module, "xavier_gain", None):
            init.xavier_uniform_(module.weight, gain=gain)

    @classmethod
    def from_base(cls, name: str, options: dict[str, Any] | None = None, **loading: Any) -> "QuISGForQuestionAnswering":
        """An untrained model over the encoder `name`, keeping its QA head if it has one.

        `options` go to `QuISGConfig`; `loading` (such as `revision`) goes to the encoder's `from_pretrained`.
        """
        base_config = AutoConfig.from_pretrained(name, **loading)
        has_head = any(kind.endswith("ForQuestionAnswering") for kind in base_config.architectures or ())
        auto_class, extra = (
            (AutoModelForQuestionAnswering, {}) if has_head else (AutoModel, without_pooler(base_config))
        )
        loaded, report = auto_class.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **extra, **loading
        )
        if report["missing_keys"]:
            raise ValueError(f"{name} lacks weights that its encoder needs: {sorted(report['missing_keys'])[:5]}.")
        # A parent config hands its attention setting down, and an encoder left with none stops masking its padding.
        attention = loaded.config._attn_implementation
        config = QuISGConfig(encoder_config=loaded.config, attn_implementation=attention, **(options or {}))
        model = cls(config, loaded.base_model)
        if isinstance(getattr(loaded, "qa_outputs", None), nn.Linear):
            model.span_head.qa_outputs.load_state_dict(loaded.qa_outputs.state_dict())
        return model.eval()

    @classmethod
    def from_pretrained(cls, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        return refuse_partial(super().from_pretrained(*args, output_loading_info=True, **kwargs), output_loading_info)

    def set_encoder_dtype(self, dtype: torch.dtype) -> "QuISGForQuestionAnswering":
        """Cast the encoder alone, which gives what loading with this `dtype` gives."""
        for encoder in filter(None, (self.reader, self.key_reader)):
            encoder.base.to(dtype)
        return self

    def prepare_inputs(self, tokenizer: PreTrainedTokenizerBase, *args: Any, **kwargs: Any) -> BatchEncoding:
        """The inputs of `forward`, all windows in one batch, for a `question` and a `dialogue` or `context`."""
        preprocessor = Preprocessor(tokenizer, self.config)
        questions = []
        for request in parse_call(*args, **kwargs).requests:
            query = preprocessor.query(request.question, preprocessor.tokenise(request.turns))
            questions.append([preprocessor.features(query, window) for window in preprocessor.windows(query)])
        if not (questions and all(questions)):
            raise ValueError(
                "There is nothing to read: pass at least one question, each with a text that is not empty."
            )
        return BatchEncoding(preprocessor.collate(questions)).to(self.device)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        gold_spans: torch.Tensor | None = None,
        max_answer_len: int | None = None,
        **structure: Any,
    ) -> QuISGOutput:
        """Read windows. `structure` is the rest of what `prepare_inputs` returns; `layout.py` describes it."""
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        given = {"input_ids": input_ids, "attention_mask": mask, "token_type_ids": token_type_ids, **structure}
        batch = {name: value for name, value in given.items() if isinstance(value, torch.Tensor)}
        logits = torch.full((*input_ids.shape, 2), IMPOSSIBLE, device=input_ids.device)
        if "turn_ids" not in batch:
            encoded = self.reader(batch)
            for row, (kept, states) in enumerate(zip(encoded.positions, encoded.states, strict=True)):
                logits[row, kept] = at_own_precision(self.span_head, states)[0]
            return QuISGOutput(start_logits=logits[..., 0], end_logits=logits[..., 1])

        targets = None if gold_spans is None else _answer_tokens(batch, gold_spans)
        encoded = self.reader(batch, targets)
        key_mask, key_loss = self._key_utterances(batch, encoded, targets)
        no_answer = torch.full((len(input_ids),), -IMPOSSIBLE, device=input_ids.device)
        answer = -no_answer
        scores, gold = {}, {}
        for row, kept in enumerate(encoded.positions):
            if not len(kept):
                continue
            states = self._apply_graph(batch, row, kept, encoded.states[row], key_mask[row])
            window_logits, pairs = at_own_precision(self.span_head, states)
            valid = _valid_spans(batch, row, kept, max_answer_len or self.config.max_answer_len)
            if gold_spans is not None:
                starts, ends = (kept[:, None] == gold_spans[row, :, side] for side in (0, 1))
                gold[row] = (starts[:, None] & ends[None]).any(-1)
                valid |= gold[row]
            logits[row, kept] = window_logits
            no_answer[row] = at_own_precision(self.no_answer_head, states[0])[0]
            scores[row] = span_scores(window_logits, pairs, valid)
            answer[row] = scores[row].logsumexp((0, 1))
            if gold_spans is None and self.config.scaling_factor < 1:
                scores[row] = span_scores(self._scale(window_logits, key_mask[row, kept]), pairs, valid)

        questions = [[row for row in rows if row in scores] for rows in rows_by_question(batch["question_ids"])]
        loss = spans = log_probs = None
        if gold_spans is None:
            spans, log_probs = self._search(scores, questions, encoded.positions)
        else:
            loss = torch.stack([self._answer_loss(rows, scores, gold, answer, no_answer) for rows in questions]).mean()
            for weight, extra in (
                (self.config.key_loss_weight, key_loss),
                (self.config.prune_loss_weight, encoded.prune_loss),
            ):
                loss = loss if extra is None else loss + weight * extra
        return QuISGOutput(loss, logits[..., 0], logits[..., 1], spans, log_probs, answer, no_answer, key_mask)

    def _key_utterances(
        self, batch: Batch, encoded: Encoded, targets: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Which tokens are in key utterances, and the extractor's loss. Training, too, uses the predicted ones."""
        turn_ids = batch["turn_ids"]
        if self.extractor is None:
            return batch.get("key_mask", turn_ids >= 0), None
        if self.key_reader is not None:
            encoded = self.key_reader(batch)
        in_question = (batch["token_kinds"] == Kind.QUESTION) | (batch["token_kinds"] == Kind.INTERROGATIVE)
        key_mask, losses = torch.zeros_like(in_question), []
        for rows in rows_by_question(batch["question_ids"]):
            scored: list[tuple[float, list[int]]] = []
            unit_losses = []
            for row in (row for row in rows if len(encoded.positions[row])):
                kept = encoded.positions[row]
                units = list_units(turn_ids[row], self.config.unit_reach)
                units = units[torch.isin(units, turn_ids[row, kept]).any(1)]
                logits = at_own_precision(
                    self.extractor, encoded.states[row], turn_ids[row, kept], in_question[row, kept], units
                )
                scored += zip(logits.sigmoid().tolist(), units.tolist(), strict=True)
                if targets is not None:
                    labels = torch.isin(units, turn_ids[row][targets[row]]).any(1).float()
                    unit_losses.append(binary_cross_entropy_with_logits(logits, labels, reduction="none"))
            key_turns = select_key_turns(scored, self.config.key_threshold, self.config.key_units)
            key_mask[rows] = torch.isin(turn_ids[rows], turn_ids.new_tensor(key_turns))
            losses += [torch.cat(unit_losses).mean()] if unit_losses else []
        return key_mask, torch.stack(losses).mean() if losses else None

    def _apply_graph(
        self, batch: Batch, row: int, kept: torch.Tensor, states: torch.Tensor, in_key: torch.Tensor
    ) -> torch.Tensor:
        if self.graph_network is None:
            return states
        if self.config.graph == "transformer":
            return at_own_precision(self.graph_network, states)
        # With no key utterance the graph changes nothing. Training still runs it, so that every weight has a gradient.
        if not (self.training or in_key[kept].any()):
            return states
        columns = [batch[name][row] for name in ("token_kinds", "turn_ids", "speaker_ids", "mentions")]
        graph = build_graph(self.config, *(column.cpu().numpy() for column in (*columns, in_key, kept)))
        return at_own_precision(self.graph_network, states, graph)

    def _scale(self, logits: torch.Tensor, in_key: torch.Tensor) -> torch.Tensor:
        """Weaken starts and ends outside the key utterances by the factor f."""
        factor = self.config.scaling_factor
        scaled = logits * factor if self.config.scaling == "logits" else logits + math.log(factor)
        in_key = in_key.clone()
        in_key[0] = True  # position 0 is the window's yardstick
        return torch.where(in_key[:, None], logits, scaled)

    def _search(
        self, scores: dict[int, torch.Tensor], questions: list[list[int]], positions: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        size = self.config.beam_size
        spans = positions[0].new_zeros(len(positions), size * size, 2)
        log_probs = torch.full(spans.shape[:2], -torch.inf, device=spans.device)
        for rows in questions:
            total = torch.stack([scores[row].logsumexp((0, 1)) for row in rows]).logsumexp(0)
            for row in rows:
                found, values = beam_search(scores[row], size)
                spans[row, : len(found)], log_probs[row, : len(found)] = positions[row][found], values - total
        return spans, log_probs

    def _answer_loss(
        self,
        rows: list[int],
        scores: dict[int, torch.Tensor],
        gold: dict[int, torch.Tensor],
        answer: torch.Tensor,
        no_answer: torch.Tensor,
    ) -> torch.Tensor:
        """One question's loss: which span it is, and for each window, whether it is there."""
        holds_answer = torch.stack([gold[row].any() for row in rows]).float()
        return (
            span_loss([scores[row] for row in rows], [gold[row] for row in rows])
            + self.config.null_loss_weight * binary_cross_entropy_with_logits(answer[rows], holds_answer)
            + self.config.no_answer_loss_weight * binary_cross_entropy_with_logits(no_answer[rows], 1 - holds_answer)
        )


def _valid_spans(batch: Batch, row: int, kept: torch.Tensor, max_length: int) -> torch.Tensor:
    """(start, end) pairs that are a whole speaker's name, or whole words in order within one utterance."""
    can_start, can_end = batch["span_edges"][row, kept].unbind(1)
    turns, kinds = batch["turn_ids"][row, kept], batch["token_kinds"][row, kept]
    distance = kept - kept[:, None]
    together = (turns[:, None] == turns) & (kinds[:, None] == kinds)
    short = (distance < max_length) | (kinds == Kind.NAME)
    return can_start[:, None] & can_end & together & (distance >= 0) & short


def _answer_tokens(batch: Batch, gold_spans: torch.Tensor) -> torch.Tensor:
    """(windows, tokens): the gold spans, and all that a speaker says in a turn where the speaker is the answer."""
    turns = batch["turn_ids"]
    positions = torch.arange(turns.shape[1], device=turns.device)
    starts, ends = gold_spans[..., :1], gold_spans[..., 1:]  # (windows, spans, 1)
    first = gold_spans[..., 0].clamp(min=0)
    is_speaker = (batch["token_kinds"].gather(1, first) == Kind.NAME)[..., None]
    whole_turn = turns[:, None] == turns.gather(1, first)[..., None]
    return ((starts <= positions) & (positions <= ends) | is_speaker & whole_turn).any(1)
