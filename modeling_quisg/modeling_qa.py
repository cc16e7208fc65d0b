"""QuISG (Li et al., 2023): extractive question answering over multi-party dialogue."""

import copy
import math

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .configuration_extractive import MAX_NAME_TOKENS
from .configuration_qa import QuISGConfig
from .encoder import Encoded, WindowEncoder
from .features import Preprocessor
from .graph import build_graph
from .graph_attention import GraphNetwork, TransformerLayers
from .heads import at_own_precision
from .key_utterances import KeyUtteranceExtractor, list_units, select_key_turns
from .layout import Batch, Kind, rows_by_question
from .modeling_extractive import ExtractiveModel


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
        states = [
            self._apply_graph(batch, row, kept, own, key_mask[row]) if len(kept) else own
            for row, (kept, own) in enumerate(zip(encoded.positions, encoded.states, strict=True))
        ]
        return Encoded(encoded.positions, states, encoded.loss + self.config.key_loss_weight * key_loss), key_mask

    def _key_utterances(
        self, batch: Batch, encoded: Encoded, targets: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | float]:
        """Which tokens are in key utterances, and the extractor's loss. Training, too, uses the predicted ones."""
        turn_ids = batch["turn_ids"]
        if self.extractor is None:
            return batch.get("key_mask", turn_ids >= 0), 0.0
        if self.key_reader is not None:
            encoded = self.key_reader(batch)
        in_question = (batch["token_kinds"] == Kind.QUESTION) | (batch["token_kinds"] == Kind.INTERROGATIVE)
        key_mask, losses = torch.zeros_like(in_question), []
        for rows in rows_by_question(batch):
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
        return key_mask, torch.stack(losses).mean() if losses else 0.0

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

    def _valid_spans(self, batch: Batch, row: int, kept: torch.Tensor, max_length: int) -> torch.Tensor:
        """A speaker's whole name, or whole words within one utterance."""
        turns, kinds = batch["turn_ids"][row, kept], batch["token_kinds"][row, kept]
        words = super()._valid_spans(batch, row, kept, max_length)
        names = super()._valid_spans(batch, row, kept, MAX_NAME_TOKENS)
        return torch.where(kinds == Kind.NAME, names, words) & (turns[:, None] == turns) & (kinds[:, None] == kinds)

    def _scale(self, logits: torch.Tensor, in_key: torch.Tensor) -> torch.Tensor:
        """Weaken starts and ends outside the key utterances by the factor f."""
        factor = self.config.scaling_factor
        scaled = logits * factor if self.config.scaling == "logits" else logits + math.log(factor)
        in_key = in_key.clone()
        in_key[0] = True  # position 0 is the window's yardstick
        return torch.where(in_key[:, None], logits, scaled)
