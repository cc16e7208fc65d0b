"""Beam search and the loss, each over a mixture of spans: p(u_t) = sum over s of p(s) · p(u_t | u_<t, history, s).

With one span, both are the usual ones.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList, RepetitionPenaltyLogitsProcessor

from .prompts import Grounded, Prompter


class _Mixture(LogitsProcessor):
    """Gives all the rows of a turn the same mixed distribution, so that their beams stay in step."""

    def __init__(self, log_weights: torch.Tensor) -> None:
        self.log_weights = log_weights[:, :, None, None]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        by_span = scores.log_softmax(-1).view(*self.log_weights.shape[:2], -1, scores.shape[1])  # (turn, span, beam, _)
        return (by_span + self.log_weights).logsumexp(1, keepdim=True).expand_as(by_span).reshape(scores.shape)


@torch.inference_mode()
def generate(generator: Any, prompter: Prompter, turns: Sequence[Grounded]) -> list[list[list[int]]]:
    """For each turn, the tokens of its beams, best first. A beam that the length limit cut off is left out."""
    inputs = {name: tensor.to(generator.device) for name, tensor in prompter.collate(turns).items()}
    log_weights, settings = inputs.pop("log_weights"), dict(prompter.config.generation or {})
    processors = LogitsProcessorList([_Mixture(log_weights)] if log_weights.shape[1] > 1 else [])
    if (penalty := settings.pop("repetition_penalty")) != 1:
        processors.append(RepetitionPenaltyLogitsProcessor(penalty))  # on the mixture, not on its parts
    if (beams := settings["num_beams"]) == 1:
        del settings["early_stopping"], settings["length_penalty"]
    end = prompter.encoder.separator
    generator.generation_config = GenerationConfig()  # or the base's own settings would fill whatever ours leave out
    sequences = generator.generate(
        **inputs,
        logits_processor=processors,
        generation_config=GenerationConfig(
            **settings,
            num_return_sequences=beams,
            decoder_start_token_id=generator.config.decoder_start_token_id,
            forced_bos_token_id=prompter.encoder.opening[0],
            eos_token_id=end,
            pad_token_id=generator.config.pad_token_id,
        ),
    )
    own = sequences.view(*log_weights.shape, beams, -1)[:, 0, :, 1:].tolist()
    return [[ids[: ids.index(end)] for ids in turn if end in ids] for turn in own]


def mixture_loss(
    generator: Any,
    input_ids: torch.Tensor,
    attention_mask: torch.Tensor,
    log_weights: torch.Tensor,
    decoder_input_ids: torch.Tensor,
    labels: torch.Tensor,
) -> torch.Tensor:
    """Minus the log probability of the replies' tokens, on average."""
    spans = log_weights.shape[1]
    decoder_input_ids, targets = (rows.repeat_interleave(spans, 0) for rows in (decoder_input_ids, labels))
    logits = generator(
        input_ids=input_ids, attention_mask=attention_mask, decoder_input_ids=decoder_input_ids, use_cache=False
    ).logits
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    mixed = (log_weights[..., None] - losses.view(*log_weights.shape, -1)).logsumexp(1)
    return -mixed[labels != -100].mean()
