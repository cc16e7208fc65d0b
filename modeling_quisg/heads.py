"""The span head, its loss and its beam."""

from typing import Any

import torch
from torch import nn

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
        """States (tokens, width) to logits (tokens, 2) and pair terms (tokens, tokens), in full precision."""
        logits = self.qa_outputs(states).float()
        if self.pair_start is None or self.pair_end is None:
            return logits, logits.new_zeros(len(states), len(states))
        starts, ends = self.pair_start(states).float(), self.pair_end(states).float()
        with torch.autocast(states.device.type, enabled=False):
            return logits, starts @ ends.T / starts.shape[1] ** 0.5


def span_scores(logits: torch.Tensor, pairs: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Score (start, end) against the window's own "no answer" at position 0, which puts all windows on one scale."""
    relative = logits - logits[0]
    return (relative[:, :1] + relative[:, 1] + pairs).masked_fill(~valid, IMPOSSIBLE)


def span_loss(scores: list[torch.Tensor], gold: list[torch.Tensor]) -> torch.Tensor:
    """Minus the log of the gold spans' summed probability, under one softmax over a question's windows."""
    right = torch.cat([window[mask] for window, mask in zip(scores, gold, strict=True)])
    everything = torch.cat([window.flatten() for window in scores]).logsumexp(0)
    return everything - right.logsumexp(0) if len(right) else everything * 0


def beam_search(scores: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The `size` best starts, each with its own `size` best ends: spans (n, 2) and their scores (n)."""
    size = min(size, len(scores))
    starts = scores.amax(1).topk(size).indices
    values, ends = scores[starts].topk(size, dim=1)
    spans = torch.stack([starts[:, None].expand_as(ends), ends], dim=-1)
    possible = values > IMPOSSIBLE / 2
    return spans[possible], values[possible]
