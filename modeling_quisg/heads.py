"""The span head, its loss and its beam."""

from typing import Any

import torch
from torch import nn

from .layout import Questions

IMPOSSIBLE = -1e4  # the score of a span that breaks a rule; finite, so that a window without spans has gradients


class ZeroLinear(nn.Linear):
    """A linear map that starts at zero, so that the part it ends adds nothing until it is trained."""

    zero_init = True


def at_own_precision(module: nn.Module, states: torch.Tensor, *args: Any) -> Any:
    """Call a head in the precision of its own weights, whatever the encoder's is."""
    with torch.autocast(states.device.type, enabled=False):
        return module(states.to(next(module.parameters()).dtype), *args)


class SpanHead(nn.Module):
    """Start and end logits as in any QA model, and a biaffine term of rank `pair_width` for each pair of them."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.qa_outputs = nn.Linear(width, 2)
        self.pair_start = nn.Linear(width, pair_width) if pair_width else None
        self.pair_end = ZeroLinear(width, pair_width) if pair_width else None

    def forward(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """States (rows, slots, width) to logits (rows, slots, 2) and pair terms (rows, slots, slots), in float32."""
        logits = self.qa_outputs(states).float()
        if self.pair_start is None or self.pair_end is None:
            return logits, logits.new_zeros(*states.shape[:2], states.shape[1])
        starts, ends = self.pair_start(states).float(), self.pair_end(states).float()
        return logits, starts / starts.shape[2] ** 0.5 @ ends.mT


def span_scores(logits: torch.Tensor, pairs: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Score (start, end) against the window's own "no answer" at position 0, which puts all windows on one scale."""
    starts, ends = (logits - logits[:, :1]).unbind(2)
    return (starts[:, :, None] + ends[:, None] + pairs).masked_fill(~valid, IMPOSSIBLE)


def span_loss(scores: torch.Tensor, gold: torch.Tensor, questions: Questions) -> torch.Tensor:
    """For each question, minus the log of its gold spans' summed probability, under one softmax over its windows."""
    scores, gold = scores.flatten(1), gold.flatten(1)
    right = scores.masked_fill(~gold, 2 * IMPOSSIBLE)
    loss = questions.logsumexp(scores.logsumexp(1)) - questions.logsumexp(right.logsumexp(1))
    return loss * (questions.sum(gold.sum(1)) > 0)


def beam_search(scores: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The `size` best starts, each with its own best ends: spans (rows, n, 2) and scores, -inf where there is none."""
    size = min(size, scores.shape[1])
    starts = scores.amax(2).topk(size).indices[..., None]
    values, ends = scores.take_along_dim(starts, 1).topk(size)
    spans = torch.stack([starts.expand_as(ends), ends], dim=-1)
    return spans.flatten(1, 2), values.masked_fill(values < IMPOSSIBLE / 2, -torch.inf).flatten(1)
