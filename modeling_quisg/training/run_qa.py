"""Train, evaluate and predict with QuISG: `accelerate launch -m modeling_quisg.training.run_qa`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import PreTrainedTokenizerBase, TrainingArguments, set_seed

from ..deltas import apply_delta
from ..features import Preprocessor
from ..modeling_qa import QuISGForQuestionAnswering
from ..precision import fitting_dtype
from .arguments import DataArguments, ModelArguments, parse_arguments
from .calibration import calibrate
from .lora import add_lora, delta_of
from .models import export_default, load_model
from .resuming import checkpoint_to_resume
from .sampling import TrainingSet
from .sources import Source, load_examples, with_sound_labels
from .trainer import QATrainer, Questions


def main(argv: Sequence[str] | None = None) -> dict[str, float]:
    """Run the steps that the arguments ask for, and return the metrics that go to `metrics.json`."""
    model_args, data_args, args = parse_arguments(sys.argv[1:] if argv is None else argv)
    output = Path(args.output_dir)
    set_seed(args.seed)
    _set_threads(model_args.cpu_threads)
    # All data is read first, so that a bad file stops the run before the training and not after it.
    with args.main_process_first(desc="downloads"):
        train_sets = _load(data_args.train_data if args.do_train else [], "train", data_args)
        train_sets = [(s, with_sound_labels(examples, s, data_args.skip_bad_labels)) for s, examples in train_sets]
        eval_sets = _load(data_args.eval_data if args.do_eval else [], "dev", data_args)
        calibration_sets = _load(data_args.calibration_data, "dev", data_args)
        predict_sets = _load(data_args.predict_data if args.do_predict else [], "test", data_args)
        model, tokenizer = load_model(model_args)

    metrics: dict[str, float] = {}
    delta = None
    if args.do_train:
        model, delta, metrics = _train(model, tokenizer, train_sets, eval_sets, model_args, data_args, args)
        if args.should_save:
            model.save_pretrained(output)
            tokenizer.save_pretrained(output)
    elif calibration_sets and args.should_save:
        model.save_pretrained(output)
        tokenizer.save_pretrained(output)

    auto = model_args.inference_dtype == "auto"
    model.set_encoder_dtype(fitting_dtype(args.device) if auto else getattr(torch, model_args.inference_dtype))
    trainer = QATrainer(Preprocessor(tokenizer, model.config), model=model, args=args, eval_dataset=eval_sets)
    if calibration_sets:
        calibrate(model.config, [(questions[1], trainer.read(questions)) for questions in calibration_sets])
        if args.should_save:
            model.config.save_pretrained(output)
    if model_args.export_default and delta and args.should_save:
        export_default(model_args.export_default, model_args, model.config, tokenizer, delta)
    for prefix, sets in (("eval", eval_sets), ("test", predict_sets)):
        for questions in sets:
            predictions = trainer.predict(questions, metric_key_prefix=prefix)
            metrics |= predictions.metrics
            if args.should_save:
                _write_json(output / f"{prefix}_{questions[0].name}_predictions.json", predictions.results)
    if args.should_save:
        _write_json(output / "metrics.json", metrics)
        print(json.dumps(metrics, indent=2))
    return metrics


def _set_threads(threads: int | None) -> None:
    """`accelerate launch` gives each process one thread unless told otherwise, which leaves most cores idle."""
    if threads is None and "ACCELERATE_MIXED_PRECISION" in os.environ and torch.get_num_threads() == 1:
        threads = (psutil.cpu_count(logical=False) or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if threads:
        torch.set_num_threads(threads)


def _load(specs: Sequence[Any], split: str, data_args: DataArguments) -> list[Questions]:
    sources = [Source.parse(spec) for spec in specs]
    names = [source.name for source in sources]
    if split != "train" and len(set(names)) < len(names):
        raise ValueError(f'Results are filed by name, and these repeat: {names}. Pass {{"data": ..., "name": ...}}.')
    return [(source, load_examples(source, split, data_args.data_dir)) for source in sources]


def _train(
    model: QuISGForQuestionAnswering,
    tokenizer: PreTrainedTokenizerBase,
    train_sets: list[Questions],
    eval_sets: list[Questions],
    model_args: ModelArguments,
    data_args: DataArguments,
    args: TrainingArguments,
) -> tuple[QuISGForQuestionAnswering, dict[str, torch.Tensor] | None, dict[str, float]]:
    """The trained model in full precision, its delta if it was trained with LoRA, and the run's metrics."""
    preprocessor = Preprocessor(tokenizer, model.config)
    trainee: Any = model
    if model_args.lora_rank:
        lora = model_args.lora_rank, model_args.lora_alpha, model_args.lora_first_layer
        trainee = add_lora(model, model.head_names, *lora, torch.bfloat16 if args.bf16 else torch.float32)
    training_set = TrainingSet(train_sets, preprocessor, args.seed, data_args.casual_share, data_args.context_share)
    trainer = QATrainer(
        preprocessor,
        model=trainee,
        args=args,
        train_dataset=training_set,
        eval_dataset=eval_sets,
        processing_class=tokenizer,
    )
    resume = checkpoint_to_resume(args, model_args, data_args)
    metrics = trainer.train(resume_from_checkpoint=resume).metrics
    if not model_args.lora_rank:
        return trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False), None, metrics
    # The frozen weights may have been rounded, so the delta goes onto a fresh copy of them.
    delta, (model, _) = delta_of(trainee), load_model(model_args)
    apply_delta(model, delta)
    return model, delta, metrics


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main()
