"""The key-utterance extractor: score runs of utterances, and keep the best of a dialogue."""

from collections.abc import Iterable

import torch
from torch import nn

from .heads import ZeroLinear


def list_units(turn_ids: torch.Tensor, reach: int) -> torch.Tensor:
    """The turns (units, reach + 1) of each unit of a window. A window with fewer turns is one unit."""
    turns = turn_ids[turn_ids >= 0].unique()
    return turns.unfold(0, min(reach + 1, len(turns)), 1)


class KeyUtteranceExtractor(nn.Module):
    """y = sigmoid(Linear([max-pool over the unit; max-pool over the question]))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classifier = ZeroLinear(2 * width, 1)

    def forward(
        self, states: torch.Tensor, turn_ids: torch.Tensor, in_question: torch.Tensor, units: torch.Tensor
    ) -> torch.Tensor:
        """A logit for each unit, pooled over the tokens given. Every unit must have at least one."""
        turns, counts = turn_ids.unique_consecutive(return_counts=True)
        pooled = torch.stack([turn.max(0).values for turn in states.split(counts.tolist())])
        # A turn that was pruned away takes the place of one of its unit that was not.
        slots = torch.searchsorted(turns, units.contiguous()).clamp(max=len(turns) - 1)
        present = turns[slots] == units
        slots = torch.where(present, slots, (slots * present).amax(1, keepdim=True))
        question = states[in_question].max(0).values.expand(len(units), -1)
        return self.classifier(torch.cat([pooled[slots].max(1).values, question], dim=1))[:, 0].float()


def select_key_turns(units: Iterable[tuple[float, list[int]]], threshold: float, count: int) -> list[int]:
    """The turns of the `count` most probable units above `threshold`. A unit that windows share counts once."""
    ranked = sorted((unit for unit in units if unit[0] > threshold), key=lambda unit: -unit[0])
    best = list(dict.fromkeys(tuple(turns) for _, turns in ranked))[:count]
    return sorted({turn for turns in best for turn in turns})
