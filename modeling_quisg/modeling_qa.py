"""QuISG (Li et al., 2023): extractive question answering over multi-party dialogue."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .configuration_extractive import MAX_NAME_TOKENS
from .configuration_qa import QuISGConfig
from .encoder import Encoded, WindowEncoder
from .features import Preprocessor
from .graph import build_graph, stack_graphs
from .graph_attention import GraphNetwork, TransformerLayers
from .heads import at_own_precision
from .key_utterances import KeyUtteranceExtractor, Units, select_key_turns
from .layout import Batch, Kind, Questions
from .modeling_extractive import ExtractiveModel
from .packing import Packing


class QuISGForQuestionAnswering(ExtractiveModel):
    """An encoder, a key-utterance extractor, a graph network over the key utterances, and span and no-answer heads."""

    config_class = QuISGConfig
    config: QuISGConfig
    forms = ("dialogue", "context")

    def __init__(self, config: QuISGConfig, base: PreTrainedModel | None = None) -> None:
        super().__init__(config, base, hints=1, pair_width=config.pair_width)
        extracts = config.key_utterances == "extractor"
        self.key_reader = WindowEncoder(config, copy.deepcopy(base)) if extracts and config.separate_extractor else None
        self.extractor = KeyUtteranceExtractor(config.encoder_config.hidden_size) if extracts else None
        network = {"attention": GraphNetwork, "transformer": TransformerLayers}.get(config.graph)
        self.graph_network = network(config) if network else None
        self.post_init()

    def preprocessor(self, tokenizer: PreTrainedTokenizerBase) -> Preprocessor:
        return Preprocessor(tokenizer, self.config)

    def _encode(self, batch: Batch, targets: torch.Tensor | None) -> tuple[Encoded, torch.Tensor]:
        encoded = self.reader(batch, targets)
        key_mask, key_loss = self._key_utterances(batch, encoded, targets)
        states = self._apply_graph(batch, encoded, key_mask)
        return Encoded(encoded.kept, states, encoded.loss + self.config.key_loss_weight * key_loss), key_mask

    def _key_utterances(
        self, batch: Batch, encoded: Encoded, targets: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | float]:
        """Which tokens are in key utterances, and the extractor's loss. Training, too, uses the predicted ones."""
        turn_ids = batch["turn_ids"]
        if self.extractor is None:
            return batch.get("key_mask", turn_ids >= 0), 0.0
        kept, states, _ = encoded if self.key_reader is None else self.key_reader(batch)
        units, kinds = Units(turn_ids, kept, self.config.unit_reach), kept.take(batch["token_kinds"])
        in_question = (kinds == Kind.QUESTION) | (kinds == Kind.INTERROGATIVE)
        logits = at_own_precision(self.extractor, states, in_question, units)
        scored = units.listed(logits.detach().sigmoid())

        turns, owners = turn_ids.cpu().numpy(), batch["question_ids"].cpu().numpy()
        key_mask, row_owners = np.zeros(turns.shape, bool), owners[kept.rows.cpu().numpy()]
        for question in np.unique(owners):
            own = (unit for row in np.flatnonzero(row_owners == question) for unit in scored[row])
            key_turns = select_key_turns(own, self.config.key_threshold, self.config.key_units)
            key_mask[owners == question] = np.isin(turns[owners == question], key_turns)
        loss: torch.Tensor | float = 0.0
        if targets is not None:
            losses = binary_cross_entropy_with_logits(logits, units.holding(targets).float(), reduction="none")
            questions = Questions(batch["question_ids"][kept.rows])
            loss = questions.mean((losses * units.real).sum(1), units.real.sum(1)).mean()
        return torch.from_numpy(key_mask).to(turn_ids.device), loss

    def _apply_graph(self, batch: Batch, encoded: Encoded, key_mask: torch.Tensor) -> torch.Tensor:
        kept, states, _ = encoded
        if self.graph_network is None:
            return states
        if self.config.graph == "transformer":
            return at_own_precision(self.graph_network, states, kept.real)
        columns = [batch[name] for name in ("token_kinds", "turn_ids", "speaker_ids", "mentions")]
        arrays = [column[kept.rows].cpu().numpy() for column in (*columns, key_mask)]
        places = [own[:length] for own, length in zip(kept.positions.cpu().numpy(), kept.lengths, strict=True)]
        graphs = [build_graph(self.config, *window) for window in zip(*arrays, places, strict=True)]
        return at_own_precision(self.graph_network, states, stack_graphs(graphs))

    def _valid_spans(self, batch: Batch, kept: Packing, max_length: int) -> torch.Tensor:
        """A speaker's whole name, or whole words within one utterance."""
        turns, kinds = (kept.take(batch[name])[:, None] for name in ("turn_ids", "token_kinds"))
        words = super()._valid_spans(batch, kept, max_length)
        names = super()._valid_spans(batch, kept, MAX_NAME_TOKENS)
        return torch.where(kinds == Kind.NAME, names, words) & (turns.mT == turns) & (kinds.mT == kinds)

    def _ranking(self, scores: torch.Tensor, logits: torch.Tensor, kept: Packing, key_mask: Any) -> torch.Tensor:
        """Weaken starts and ends outside the key utterances by the factor f."""
        if (factor := self.config.scaling_factor) == 1:
            return scores
        change = logits * (factor - 1) if self.config.scaling == "logits" else torch.full_like(logits, math.log(factor))
        starts, ends = change.masked_fill(kept.take(key_mask)[..., None], 0).unbind(2)
        return scores + starts[:, :, None] + ends[:, None]
