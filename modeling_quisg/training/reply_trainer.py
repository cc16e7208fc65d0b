"""Train the cascade's generator, and score its replies."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch

from ..generation import mixture_loss
from ..modeling_cascade import CascadeForResponseGeneration
from ..prompts import Grounded, Prompter
from .grounded_formats import GroundedExample, with_neighbours
from .metrics import score_groundings, score_replies
from .mixing import MixedSet
from .sources import ExampleSet, Source
from .trainer import Predictions, SetTrainer


def with_gold_span(example: GroundedExample) -> Grounded:
    if example.span is None:
        raise ValueError(f'{example.id} has no gold span. Give its source "answerable_only": true.')
    return Grounded(example.history, example.document, [(example.span, 1.0)])


class ReplySet(MixedSet):
    """Items are (turn, reply). A turn rests on its gold span, or on its `predicted` ones if it has such."""

    def draw(self, source: Source, example: GroundedExample, rng: random.Random) -> tuple[Grounded, str | None]:
        turn = with_gold_span(with_neighbours(example, rng) if rng.random() < source.widened else example)
        return turn._replace(spans=example.predicted or turn.spans), example.reply


def _collate(prompter: Prompter, items: Sequence[tuple[Grounded, str]]) -> dict[str, torch.Tensor]:
    turns, replies = zip(*items, strict=True)
    return prompter.collate(turns) | {"labels": prompter.labels(replies)}


class ReplyTrainer(SetTrainer):
    """`model` is the cascade's generator, with or without LoRA; the selector stays as it is."""

    def __init__(self, cascade: CascadeForResponseGeneration, gold_spans: bool, **kwargs: Any) -> None:
        prompter = Prompter(kwargs["processing_class"], cascade.config)
        super().__init__(data_collator=partial(_collate, prompter), **kwargs)
        self.cascade, self.gold_spans = cascade.to(self.args.device), gold_spans
        self.model_accepts_loss_kwargs = False  # the loss is a mean, to be divided by the accumulation steps

    def compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], *args: Any, **kwargs: Any) -> torch.Tensor:
        shifted = self.cascade.generator.prepare_decoder_input_ids_from_labels(inputs["labels"])
        return mixture_loss(model, **inputs, decoder_input_ids=shifted)

    def results_and_metrics(self, examples: ExampleSet) -> Predictions:
        share, size = self.own_share(examples.examples), self.args.per_device_eval_batch_size
        if self.gold_spans:
            own = self._from_gold_spans(share, size)
        else:
            requests, abstain = (example.request for example in share), not examples.source.force_answers
            replies = self.cascade.reply(
                self.processing_class, requests, batch_size=size, handle_impossible_answer=abstain
            )
            own = (results[0] for results in replies)
        found = self.gather(own, examples)
        metrics = {} if self.gold_spans else score_groundings(examples.examples, found)
        return Predictions(found, metrics | score_replies(examples.examples, found))

    def _from_gold_spans(self, examples: Sequence[GroundedExample], size: int) -> Iterator[dict[str, Any]]:
        for start in range(0, len(examples), size):
            turns = [with_gold_span(example) for example in examples[start : start + size]]
            for turn, reply in zip(turns, self.cascade.write(self.processing_class, turns), strict=True):
                yield {"answer": reply, "grounding": turn.passage}
