"""Choose which tokens go on to the encoder's upper layers."""

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from .configuration_extractive import ExtractiveConfig
from .layout import Batch, Kind, Questions

_WIDTH = 128
# A token ranks as high as its best neighbour less this much a step, so what is kept comes in readable stretches.
_FADE = 0.12


class Pruner(nn.Sequential):
    """A small network that scores how likely each token is to be in the answer."""

    def __init__(self, config: ExtractiveConfig) -> None:
        super().__init__(nn.Linear(config.encoder_config.hidden_size, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 1))
        self.config = config

    def forward(  # type: ignore[override]
        self, states: torch.Tensor, batch: Batch, targets: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | float]:
        """Which tokens (windows, tokens) to keep, and the weighted loss if there are `targets`.

        Targets never change what is kept: the upper layers would learn that a stray fragment is the answer.
        """
        alive = batch["attention_mask"].bool()
        logits = torch.zeros(alive.shape, dtype=torch.float32, device=alive.device)
        logits[alive] = super().forward(states)[:, 0].float()
        logits = logits.masked_fill((batch["turn_ids"] < 0) | ~alive, -torch.inf)
        questions = Questions(batch["question_ids"])
        kept = _with_frames(self._best(logits.detach(), questions), batch) & alive
        if targets is None:
            return kept, 0.0
        return kept, self.config.prune_loss_weight * _loss(logits, targets, questions)

    def _best(self, logits: torch.Tensor, questions: Questions) -> torch.Tensor:
        """Each question's best tokens over all its windows."""
        config, eligible = self.config, logits > -torch.inf
        ramp = _FADE * torch.arange(logits.shape[1], device=logits.device)
        from_left = (logits + ramp).cummax(1).values - ramp
        from_right = (logits - ramp).flip(1).cummax(1).values.flip(1) + ramp
        rank = torch.maximum(from_left, from_right).masked_fill(~eligible, -torch.inf)
        tokens = config.keep_tokens_in_training if self.training else config.keep_tokens
        counts = questions.sum(eligible.sum(1))
        budgets = (counts * config.keep_share).clamp(min=max(tokens, 1)).minimum(counts).long()
        ranks = pad_sequence([own.flatten() for own in rank.split(questions.sizes)], True, -torch.inf)
        least = ranks.sort(descending=True).values.gather(1, budgets[:, None] - 1)
        return rank >= least[questions.of_window]


def _with_frames(chosen: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The chosen tokens with their speakers' names, and the question in each window that has any."""
    turns = batch["turn_ids"]
    local = (turns - turns.masked_fill(turns < 0, turns.max()).amin(1, keepdim=True)).clamp(min=0)
    chosen_in_turn = local.new_zeros(len(local), int(local.max()) + 1).scatter_add(1, local, chosen.long())
    frame = (batch["token_kinds"] != Kind.WORD) & (chosen_in_turn.gather(1, local) > 0)
    return torch.where(turns < 0, chosen.any(1, keepdim=True), chosen | frame)


def _loss(logits: torch.Tensor, targets: torch.Tensor, questions: Questions) -> torch.Tensor:
    """Cross-entropy of one softmax over all of a question's tokens and a fixed logit of 0 for "nothing here"."""
    total = nn.functional.softplus(questions.logsumexp(logits.logsumexp(1)))
    return (total - questions.mean(logits.masked_fill(~targets, 0).sum(1), targets.sum(1))).mean()
