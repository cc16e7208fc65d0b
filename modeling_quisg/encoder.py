"""Run the base encoder over windows, dropping the tokens far from any likely answer part-way up."""

import inspect
import threading
from typing import Any, NamedTuple, Self

import torch
from torch import nn
from transformers import AutoModel, PreTrainedModel

from .configuration_extractive import PRUNABLE_ENCODERS, ExtractiveConfig
from .heads import ZeroLinear, at_own_precision
from .layer_maps import Int8Maps, LayerMaps
from .layout import Batch, Kind, rows_by_question
from .precision import int8_fits

_PRUNER_WIDTH = 128
# A token ranks as high as its best neighbour less this much a step, so what is kept comes in readable stretches.
_FADE = 0.12
_SAMPLE_TOKENS = 64
_PACKING = threading.Lock()


class Encoded(NamedTuple):
    """For each window, the positions that were kept (none, if it was dropped whole) and their final states."""

    positions: list[torch.Tensor]
    states: list[torch.Tensor]
    loss: torch.Tensor | float = 0.0  # of the steps so far, already weighted


def without_pooler(config: Any) -> dict[str, bool]:
    """Arguments that leave out the encoder's pooler, which we never use and which would stall distributed training."""
    parameters = inspect.signature(AutoModel._model_mapping[type(config)].__init__).parameters
    return {"add_pooling_layer": False} if "add_pooling_layer" in parameters else {}


class WindowEncoder(nn.Module):
    """Any `AutoModel` encoder. Those with BERT's block run without padding, and can take hints and be pruned."""

    def __init__(
        self, config: ExtractiveConfig, base: PreTrainedModel | None = None, hints: int = 0, prune: bool = False
    ) -> None:
        super().__init__()
        self.config = config
        base_config = config.encoder_config
        self.base = base or AutoModel.from_config(base_config, **without_pooler(base_config))
        self.stepwise = base_config.model_type in PRUNABLE_ENCODERS
        for name in ("hint_after_layer", "prune_after_layer"):
            layer = getattr(config, name)
            if layer is not None and not (self.stepwise and 0 < layer < base_config.num_hidden_layers):
                raise ValueError(
                    f"`{name}`={layer} needs an encoder of a type in {PRUNABLE_ENCODERS} with more layers than that. "
                    f"This one is {base_config.model_type!r} with {base_config.num_hidden_layers}: pass None."
                )
        width = base_config.hidden_size
        self.hint_embedding = ZeroLinear(hints, width, bias=False) if hints and config.hint_after_layer else None
        self.pruner = None
        if prune and config.prune_after_layer:
            self.pruner = nn.Sequential(nn.Linear(width, _PRUNER_WIDTH), nn.GELU(), nn.Linear(_PRUNER_WIDTH, 1))
        self._in_int8 = False
        self._packed: list[LayerMaps] = []

    def use_int8(self, wanted: bool) -> None:
        """It is heeded on a CPU with VNNI, where no gradient is asked for."""
        self._in_int8, self._packed = wanted, []

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": []}  # packed weights cannot be copied, so a copy packs its own

    def train(self, mode: bool = True) -> Self:
        self._packed = [] if mode else self._packed  # this and the next two may change the weights
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._packed = []
        super()._load_from_state_dict(*args, **kwargs)

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        self._packed = []
        return super()._apply(*args, **kwargs)

    def forward(self, batch: Batch, targets: torch.Tensor | None = None) -> Encoded:
        """Encode a batch (see `layout.py`). `targets` (windows, tokens) marks what the pruner should learn to keep."""
        alive = batch["attention_mask"].bool()
        inputs = {"input_ids": batch["input_ids"]}
        if "token_type_ids" in batch and getattr(self.base.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch["token_type_ids"]
        if not self.stepwise:
            return _split(self.base(**inputs, attention_mask=batch["attention_mask"])[0][alive], alive)

        states = self._embed(inputs, alive)
        loss: torch.Tensor | float = 0.0
        for number, maps in enumerate(self._layers(), start=1):
            states = _run_layer(maps, states, [length for length in alive.sum(1).tolist() if length])
            if number == self.config.hint_after_layer and self.hint_embedding is not None and "hints" in batch:
                states = states + at_own_precision(self.hint_embedding, batch["hints"][alive]).to(states.dtype)
            if number == self.config.prune_after_layer and self.pruner is not None and "turn_ids" in batch:
                logits = torch.zeros(alive.shape, dtype=torch.float32, device=alive.device)
                logits[alive] = at_own_precision(self.pruner, states)[:, 0].float()
                logits = logits.masked_fill(batch["turn_ids"] < 0, -torch.inf)
                if targets is not None:
                    loss = self.config.prune_loss_weight * _prune_loss(logits, targets, rows_by_question(batch))
                kept = self._tokens_to_keep(logits.detach(), batch, targets) & alive
                states, alive = states[kept[alive]], kept
        return _split(states, alive, loss)

    def _embed(self, inputs: Batch, alive: torch.Tensor) -> torch.Tensor:
        """(tokens of all windows, width)"""
        states = self.base.embeddings(**inputs)[alive]
        return self.base.embeddings_project(states) if hasattr(self.base, "embeddings_project") else states

    def _layers(self) -> list[LayerMaps]:
        fits = self._in_int8 and self.base.config.hidden_act == "gelu" and int8_fits(self.base.device)
        if not fits or self.training or torch.is_grad_enabled():
            return [LayerMaps(layer) for layer in self.base.encoder.layer]
        with _PACKING:
            if not self._packed:
                # The sample is a fixed input, so that no user's text can change another's answers.
                ids = torch.arange(_SAMPLE_TOKENS)[None] ** 2 % self.base.config.vocab_size
                states = self._embed({"input_ids": ids}, ids >= 0)
                packed: list[LayerMaps] = [Int8Maps(layer) for layer in self.base.encoder.layer]
                for maps in packed:
                    states = _run_layer(maps, states, [_SAMPLE_TOKENS])
                self._packed = packed
            return self._packed

    def _tokens_to_keep(self, logits: torch.Tensor, batch: Batch, targets: torch.Tensor | None) -> torch.Tensor:
        """Each question's best tokens over all its windows, with their speakers' names and the question itself."""
        turns = batch["turn_ids"]
        ramp = _FADE * torch.arange(logits.shape[1], device=logits.device)
        from_left = (logits + ramp).cummax(1).values - ramp
        from_right = (logits - ramp).flip(1).cummax(1).values.flip(1) + ramp
        rank = torch.maximum(from_left, from_right).masked_fill(turns < 0, -torch.inf)
        chosen = torch.zeros_like(turns, dtype=torch.bool)
        for rows in rows_by_question(batch):
            total = int((turns[rows] >= 0).sum())
            budget = self.config.keep_tokens_in_training if self.training else self.config.keep_tokens
            budget = min(total, max(budget, int(total * self.config.keep_share)))
            chosen[rows] = rank[rows] >= rank[rows].flatten().topk(budget).values[-1]
        if targets is not None:
            chosen |= targets
        local = (turns - turns.masked_fill(turns < 0, turns.max()).amin(1, keepdim=True)).clamp(min=0)
        chosen_in_turn = local.new_zeros(len(local), int(local.max()) + 1).scatter_add(1, local, chosen.long())
        frame = (batch["token_kinds"] != Kind.WORD) & (chosen_in_turn.gather(1, local) > 0)
        return torch.where(turns < 0, chosen.any(1, keepdim=True), chosen | frame)


def _run_layer(maps: LayerMaps, states: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """One BERT block over windows laid end to end, so that no time goes on padding and none can leak in."""
    attention, middle, last = maps.attention, maps.layer.attention.output, maps.layer.output
    heads = (-1, attention.num_attention_heads, attention.attention_head_size)
    queries, keys, values = (
        [window.transpose(0, 1) for window in own.view(heads).split(lengths)]  # (heads, tokens, width)
        for own in maps.query_key_value(states)
    )
    mixed = [
        (attention.dropout((query * attention.scaling @ key.mT).softmax(-1)) @ value).transpose(0, 1)
        for query, key, value in zip(queries, keys, values, strict=True)
    ]
    states = middle.LayerNorm(middle.dropout(maps.join_heads(torch.cat(mixed).flatten(1))) + states)
    return last.LayerNorm(last.dropout(maps.feed_forward(states)) + states)


def _split(states: torch.Tensor, alive: torch.Tensor, loss: torch.Tensor | float = 0.0) -> Encoded:
    lengths = alive.sum(1).tolist()
    return Encoded(list(alive.nonzero()[:, 1].split(lengths)), list(states.split(lengths)), loss)


def _prune_loss(logits: torch.Tensor, targets: torch.Tensor, questions: list[list[int]]) -> torch.Tensor:
    """Cross-entropy of one softmax over all of a question's tokens and a fixed logit of 0 for "nothing here"."""
    losses = []
    for rows in questions:
        wanted = logits[rows][targets[rows]]
        total = nn.functional.softplus(logits[rows].flatten().logsumexp(0))
        losses.append(total - wanted.sum() / max(len(wanted), 1))
    return torch.stack(losses).mean()
