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
from .layout import Batch
from .packing import Packing
from .precision import int8_fits
from .pruning import Pruner

_SAMPLE_TOKENS = 64
_PACKING = threading.Lock()


class Encoded(NamedTuple):
    """The tokens that were kept, and their final states (rows, slots, width)."""

    kept: Packing
    states: torch.Tensor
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
        self.pruner = Pruner(config) if prune and config.prune_after_layer else None
        self._in_int8 = False
        self._packed: list[LayerMaps] = []

    def use_int8(self, wanted: bool) -> None:
        """It is heeded on an x86 CPU with AVX2, where no gradient is asked for."""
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
        packing = Packing(alive)
        if not self.stepwise:
            return Encoded(packing, packing.take(self.base(**inputs, attention_mask=batch["attention_mask"])[0]))

        states = self._embed(inputs, alive)
        loss: torch.Tensor | float = 0.0
        for number, maps in enumerate(self._layers(), start=1):
            states = _run_layer(maps, states, packing)
            if number == self.config.hint_after_layer and self.hint_embedding is not None and "hints" in batch:
                states = states + at_own_precision(self.hint_embedding, batch["hints"][alive]).to(states.dtype)
            if number == self.config.prune_after_layer and self.pruner is not None and "turn_ids" in batch:
                kept, loss = at_own_precision(self.pruner, states, batch, targets)
                states, alive, packing = states[kept[alive]], kept, Packing(kept)
        return Encoded(packing, packing.pad(states), loss)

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
                self._packed = self.run_sample(Int8Maps)
            return self._packed

    @torch.no_grad()
    def run_sample(self, kind: type[LayerMaps] = LayerMaps) -> list[LayerMaps]:
        """Give 8-bit maps their first input. It is a fixed one, so that no user's text can change another's answers."""
        ids = torch.arange(_SAMPLE_TOKENS)[None] ** 2 % self.base.config.vocab_size
        states = self._embed({"input_ids": ids}, ids >= 0)
        layers = [kind(layer) for layer in self.base.encoder.layer]
        for maps in layers:
            states = _run_layer(maps, states, Packing(ids >= 0))
        return layers


def _run_layer(maps: LayerMaps, states: torch.Tensor, packing: Packing) -> torch.Tensor:
    """One BERT block over windows laid end to end. A CPU's time goes on padding, and a GPU's on small calls."""
    attend = maps.attend_in_turn if states.is_cpu else maps.attend_at_once
    heads = (-1, maps.attention.num_attention_heads, maps.attention.attention_head_size)
    mixed = attend([own.view(heads) for own in maps.query_key_value(states)], packing)
    return maps.after_attention(mixed.flatten(1), states)
