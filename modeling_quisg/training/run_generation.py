"""The generator and the whole cascade: `accelerate launch -m modeling_quisg.training.run_generation`."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from transformers import PreTrainedTokenizerBase, TrainingArguments

from ..deltas import apply_delta
from ..prompts import likeliest_spans
from .arguments import GenerationArguments, parse_arguments
from .exporting import export_part
from .lora import add_lora
from .models import load_cascade
from .reply_trainer import ReplySet, ReplyTrainer
from .resuming import checkpoint_to_resume
from .runs import finish, for_inference, load_steps, report, save, start, train
from .sources import ExampleSet
from .trainer import SpanTrainer


def main(argv: Sequence[str] | None = None) -> dict[str, float]:
    """Run the steps that the arguments ask for, and return their metrics."""
    run, args = parse_arguments(GenerationArguments, sys.argv[1:] if argv is None else argv)
    start(run, args)
    with args.main_process_first(desc="downloads"):
        sets = train_sets, eval_sets, predict_sets = load_steps(run, args, grounded=True)
        cascade, tokenizer = load_cascade(run)
    for source, _ in eval_sets + predict_sets if run.gold_spans else ():
        source.name += "_gold_spans"
    metrics: dict[str, float] = {}
    if args.do_train:
        cascade, metrics = _train(cascade, tokenizer, train_sets, eval_sets, run, args)
    for_inference(cascade, run, args)
    trainer = ReplyTrainer(cascade, run.gold_spans, model=cascade.generator, args=args, processing_class=tokenizer)
    metrics = report(trainer, eval_sets, predict_sets, metrics)
    finish(cascade.config, "reply", run, args, sets, metrics)
    return metrics


def _train(
    cascade: Any,
    tokenizer: PreTrainedTokenizerBase,
    train_sets: list[ExampleSet],
    eval_sets: list[ExampleSet],
    run: GenerationArguments,
    args: TrainingArguments,
) -> tuple[Any, dict[str, float]]:
    """Train and save the generator. A turn that its document does not cover has nothing to be written from."""
    train_sets = [ExampleSet(source, [example for example in own if example.span]) for source, own in train_sets]
    resume = checkpoint_to_resume(args, run, train_sets)
    items = ReplySet(_with_predicted_spans(cascade, tokenizer, train_sets, run, args), args.seed)
    trainee = add_lora(cascade.generator, (), run, args) if run.lora_rank else cascade.generator
    trainer = ReplyTrainer(
        cascade,
        run.gold_spans,
        model=trainee,
        args=args,
        train_dataset=items,
        eval_dataset=eval_sets,
        processing_class=tokenizer,
    )
    metrics, delta = train(trainer, run, resume)
    if delta:
        cascade, _ = load_cascade(run)
        apply_delta(cascade.generator, delta)
    save(cascade, tokenizer, args)
    if run.export_default and delta and args.should_save:
        export_part(run, "reply", cascade.config, tokenizer, delta)
    return cascade, metrics


def _with_predicted_spans(
    cascade: Any,
    tokenizer: PreTrainedTokenizerBase,
    sets: Sequence[ExampleSet],
    run: GenerationArguments,
    args: TrainingArguments,
) -> Sequence[ExampleSet]:
    """To marginalise, training needs the frozen selector's best spans for each turn."""
    count = cascade.config.marginalise_over
    if count == 1:
        return sets
    selector = for_inference(copy.deepcopy(cascade.selector), run, args)  # the cascade's own is saved unrounded
    trainer = SpanTrainer(model=selector, args=args, processing_class=tokenizer)
    marked = []
    for own in sets:
        spans = (likeliest_spans(reading.candidates[:count]) for reading in trainer.read(own))
        examples = [replace(example, predicted=best) for example, best in zip(own.examples, spans, strict=True)]
        marked.append(ExampleSet(own.source, examples))
    return marked


if __name__ == "__main__":
    main()
