"""QuISG and the span selector: `accelerate launch -m modeling_quisg.training.run_qa`."""

import sys
from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedTokenizerBase, TrainingArguments

from ..deltas import Delta, apply_delta
from ..modeling_ensemble import EnsembleForSpanSelection
from .arguments import SpanArguments, parse_arguments
from .calibration import calibrate, save_weights_of_score
from .exporting import export_part
from .int8_base import use_int8_base
from .lora import add_lora
from .models import Loaded, load_selector, load_span_model
from .question_set import QuestionSet
from .resuming import checkpoint_to_resume, refuse_overwriting
from .runs import finish, for_inference, load_steps, report, save, start, train
from .selector_set import SelectorSet
from .sources import ExampleSet, with_sound_labels
from .trainer import SpanTrainer


def main(argv: Sequence[str] | None = None) -> dict[str, float]:
    """Run the steps that the arguments ask for, and return their metrics."""
    run, args = parse_arguments(SpanArguments, sys.argv[1:] if argv is None else argv)
    start(run, args)
    with args.main_process_first(desc="downloads"):
        members = [load_selector(name) for name in run.ensemble_of]
        model, tokenizer = members[0] if members else load_span_model(run)
        grounded = "document" in model.forms
        if members or (run.do_calibrate and not args.do_train):
            refuse_overwriting(model, run, args)
        sets = train_sets, eval_sets, predict_sets = load_steps(run, args, grounded)
    args.distributed_state.wait_for_everyone()  # or the others would refuse a folder that the first has just saved to

    metrics: dict[str, float] = {}
    delta = None
    if members:
        model = _ensemble(members, eval_sets[0], args)
    if args.do_train:
        model, delta, metrics = _train(model, tokenizer, train_sets, eval_sets, run, args)
    if args.do_train or members or run.do_calibrate:
        save(model, tokenizer, args)

    trainer = SpanTrainer(model=for_inference(model, run, args), args=args, processing_class=tokenizer)
    if run.do_calibrate:
        calibrate(model.config, [(examples.examples, trainer.read(examples)) for examples in eval_sets])
        if args.should_save:
            save_weights_of_score(model.config, args.output_dir)
    part = "selector" if grounded else "qa"
    if run.export_default and delta and args.should_save:
        export_part(run, part, model.config, tokenizer, delta)
    metrics = report(trainer, eval_sets, predict_sets, metrics)
    finish(model.config, part, run, args, sets, metrics)
    return metrics


def _ensemble(members: Sequence[Loaded], dev: ExampleSet, args: TrainingArguments) -> EnsembleForSpanSelection:
    trainers = (SpanTrainer(model=model, args=args, processing_class=tokenizer) for model, tokenizer in members)
    f1 = [trainer.results_and_metrics(dev).metrics["f1"] for trainer in trainers]
    return EnsembleForSpanSelection.from_members(members, f1)


def _train(
    model: Any,
    tokenizer: PreTrainedTokenizerBase,
    train_sets: list[ExampleSet],
    eval_sets: list[ExampleSet],
    run: SpanArguments,
    args: TrainingArguments,
) -> tuple[Any, Delta | None, dict[str, float]]:
    """The trained model in full precision, its delta if it was trained with LoRA, and the run's metrics."""
    if not hasattr(model, "preprocessor"):
        raise ValueError(f"{run.model_name_or_path} holds an ensemble, whose members are trained one at a time.")
    preprocessor = model.preprocessor(tokenizer)
    if "document" in model.forms:
        items: Any = SelectorSet(train_sets, preprocessor, args.seed, args.device)
    else:
        sound = [ExampleSet(s, with_sound_labels(examples, s, run.skip_bad_labels)) for s, examples in train_sets]
        items = QuestionSet(sound, preprocessor, args.seed, run.casual_share, run.context_share)
    trainee = add_lora(model, model.head_names, run, args) if run.lora_rank else model
    if run.int8_base:
        use_int8_base(trainee, args.device)
    trainer = SpanTrainer(
        model=trainee,
        args=args,
        data_collator=preprocessor.collate,
        train_dataset=items,
        eval_dataset=eval_sets,
        processing_class=tokenizer,
    )
    metrics, delta = train(trainer, run, checkpoint_to_resume(args, run, train_sets))
    if delta:
        model, _ = load_span_model(run)
        apply_delta(model, delta)
    model.config.trained, model.card = True, None
    return model, delta, metrics


if __name__ == "__main__":
    main()
