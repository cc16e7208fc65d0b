"""The key-utterance extractor: score runs of utterances, and keep the best of a dialogue."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn.functional import pad

from .heads import ZeroLinear
from .packing import Packing


class Units:
    """Each run of `reach` + 1 turns in the windows that were kept. A window with fewer turns is one unit.

    Attributes:
        turns: (rows, units, reach + 1), padded with -1.
        real: (rows, units), false in the padding and where a unit was pruned away whole.
    """

    def __init__(self, turn_ids: torch.Tensor, kept: Packing, reach: int) -> None:
        turn_ids, self._rows, self._size = turn_ids[kept.rows], kept.rows, reach + 1
        opens = (turn_ids != pad(turn_ids[:, :-1], (1, 0), value=-1)) & (turn_ids >= 0)
        self._bins = opens.cumsum(1) * (turn_ids >= 0)  # a window's turns count from 1, and 0 takes what is in none
        self._kept_bins = self._bins.gather(1, kept.positions) * kept.real
        self._count = max(int(self._bins.max()), self._size) + 1
        self.turns = self._runs(turn_ids[..., None], self._bins, -1)[:, :, 0]
        whole = self.turns[..., -1] >= 0
        whole[:, 0] = True
        self.real = whole & (self.pool(kept.real[..., None].float())[..., 0] > 0)

    def pool(self, states: torch.Tensor) -> torch.Tensor:
        """(rows, slots, width) to the maximum over what is left of each unit, or 0."""
        pooled = self._runs(states, self._kept_bins, -torch.inf).amax(3)
        return pooled.masked_fill(pooled[..., :1].isinf(), 0)

    def holding(self, tokens: torch.Tensor) -> torch.Tensor:
        """Whether each unit has any of the tokens (windows, tokens), kept or not."""
        return self._runs(tokens[self._rows, :, None].float(), self._bins, 0).amax((2, 3)) > 0

    def listed(self, scores: torch.Tensor) -> list[list[tuple[float, list[int]]]]:
        """For each row, the score and the turns of each unit."""
        rows = zip(scores.tolist(), self.turns.tolist(), self.real.tolist(), strict=True)
        return [
            [(score, [turn for turn in turns if turn >= 0]) for score, turns, real in zip(*row, strict=True) if real]
            for row in rows
        ]

    def _runs(self, values: torch.Tensor, bins: torch.Tensor, least: float) -> torch.Tensor:
        """(rows, units, width, reach + 1): the maximum of the `values` in each turn of each unit."""
        rows, _, width = values.shape
        index = (bins + self._count * torch.arange(rows, device=bins.device)[:, None]).view(-1, 1).expand(-1, width)
        by_turn = values.new_full((rows * self._count, width), least)
        by_turn = by_turn.scatter_reduce(0, index, values.flatten(0, 1), "amax")
        return by_turn.view(rows, -1, width)[:, 1:].unfold(1, self._size, 1)


class KeyUtteranceExtractor(nn.Module):
    """y = sigmoid(Linear([max-pool over the unit; max-pool over the question]))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classifier = ZeroLinear(2 * width, 1)

    def forward(self, states: torch.Tensor, in_question: torch.Tensor, units: Units) -> torch.Tensor:
        """Logits (rows, units)."""
        pooled = units.pool(states)
        question = states.masked_fill(~in_question[..., None], -torch.inf).amax(1, keepdim=True)
        return self.classifier(torch.cat([pooled, question.expand_as(pooled)], dim=2))[..., 0].float()


def select_key_turns(units: Iterable[tuple[float, list[int]]], threshold: float, count: int) -> list[int]:
    """The turns of the `count` most probable units above `threshold`. A unit that windows share counts once."""
    ranked = sorted((unit for unit in units if unit[0] > threshold), key=lambda unit: -unit[0])
    best = list(dict.fromkeys(tuple(turns) for _, turns in ranked))[:count]
    return sorted({turn for turns in best for turn in turns})
