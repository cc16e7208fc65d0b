"""The steps that both scripts take."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoModel, PreTrainedTokenizerBase, TrainingArguments, set_seed

from ..deltas import Delta
from ..saving import save_with_tokenizer
from .arguments import RunArguments
from .lora import delta_of
from .run_card import run_card
from .sources import ExampleSet, Source, load_examples
from .trainer import SetTrainer


def start(run: RunArguments, args: TrainingArguments) -> None:
    """Set the seed and the threads. `accelerate launch` gives each process one, which leaves most cores idle."""
    set_seed(args.seed)
    threads = run.cpu_threads
    if threads is None and "ACCELERATE_MIXED_PRECISION" in os.environ and torch.get_num_threads() == 1:
        threads = (psutil.cpu_count(logical=False) or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if threads:
        torch.set_num_threads(threads)


def load_sets(specs: Sequence[Any], split: str, run: RunArguments, grounded: bool) -> list[ExampleSet]:
    sources = [Source.parse(spec) for spec in specs]
    names = [source.name for source in sources]
    if split != "train" and len(set(names)) < len(names):
        raise ValueError(f'Results are filed by name, and these repeat: {names}. Pass {{"data": ..., "name": ...}}.')
    return [ExampleSet(source, load_examples(source, split, run.data_dir, grounded)) for source in sources]


def load_steps(run: RunArguments, args: TrainingArguments, grounded: bool) -> list[list[ExampleSet]]:
    """The sets to train on, evaluate and predict. All are read first, so that a bad file cannot waste a run."""
    steps = (
        (args.do_train, run.train_data, "train"),
        (args.do_eval, run.eval_data, "dev"),
        (args.do_predict, run.predict_data, "test"),
    )
    return [load_sets(specs if wanted else [], split, run, grounded) for wanted, specs, split in steps]


def for_inference(model: Any, run: RunArguments, args: TrainingArguments) -> Any:
    dtype = None if run.inference_dtype == "auto" else getattr(torch, run.inference_dtype)
    return model.to(args.device).set_base_dtype(dtype)


def train(trainer: SetTrainer, run: RunArguments, resume: str | None) -> tuple[dict[str, float], Delta | None]:
    """The run's metrics and, with LoRA, its delta. That goes onto a fresh base: the frozen one may be rounded."""
    metrics = trainer.train(resume_from_checkpoint=resume).metrics
    trainee = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    return metrics, delta_of(trainee) if run.lora_rank else None


def save(model: Any, tokenizer: PreTrainedTokenizerBase, args: TrainingArguments) -> None:
    if args.should_save:
        save_with_tokenizer(model, tokenizer, args.output_dir)


def report(
    trainer: SetTrainer, eval_sets: Sequence[ExampleSet], predict_sets: Sequence[ExampleSet], metrics: dict[str, float]
) -> dict[str, float]:
    """Write each set's predictions, and add its scores to `metrics.json`, which keeps those of earlier calls."""
    output = Path(trainer.args.output_dir)
    for prefix, sets in (("eval", eval_sets), ("test", predict_sets)):
        for examples in sets:
            predictions = trainer.predict(examples, metric_key_prefix=prefix)
            metrics = metrics | predictions.metrics
            if trainer.args.should_save:
                _write_json(output / f"{prefix}_{examples.source.name}_predictions.json", predictions.results)
    if trainer.args.should_save:
        file = output / "metrics.json"
        _write_json(file, (json.loads(file.read_bytes()) if file.exists() else {}) | metrics)
        print(json.dumps(metrics, indent=2))
    return metrics


def finish(
    config: Any,
    part: str,
    run: RunArguments,
    args: TrainingArguments,
    sets: Sequence[Sequence[ExampleSet]],
    metrics: dict[str, float],
) -> None:
    """Write the card of a model that was trained, and publish the model if asked to."""
    if args.should_save and args.do_train:
        card = run_card(config, run, args, sets, metrics)
        exported = run.export_default and Path(run.export_default, f"{part}.md")
        for path in filter(None, (Path(args.output_dir, "README.md"), exported, run.model_card)):
            Path(path).write_text(card, encoding="utf-8")
    if args.should_save and run.publish_to:
        model = AutoModel.from_pretrained(args.output_dir, trust_remote_code=False)
        print(model.push_to_hub(run.publish_to, private=args.hub_private_repo, token=args.hub_token))


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")
