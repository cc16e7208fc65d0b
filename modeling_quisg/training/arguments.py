"""The arguments of `run_qa.py`, from flags, a JSON recipe, or a recipe followed by flags that override it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from transformers import HfArgumentParser, TrainingArguments


def _flag(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


def _sources(purpose: str) -> Any:
    description = f"What to {purpose}: friendsqa, molweni, molweni-a, files, hf://NAME, or JSON objects with options."
    return field(default_factory=list, metadata={"help": description})


@dataclass
class ModelArguments:
    model_name_or_path: str = _flag(
        "deepset/roberta-base-squad2", 'Any encoder, a saved QuISG model, or "default" for the shipped one.'
    )
    model_revision: str | None = _flag(None, "The commit, tag or branch of that model.")
    model_options: str | None = _flag(None, "A JSON object of QuISGConfig settings.")
    encoder_options: str | None = _flag(None, "A JSON object of settings for a new model's encoder, such as dropout.")
    lora_rank: int = _flag(0, "The rank of LoRA; 0 trains every weight.")
    lora_alpha: float = _flag(32.0, "LoRA's updates are scaled by alpha / rank.")
    lora_first_layer: int = _flag(1, "The lowest layer that LoRA adapts, counted from 1.")
    inference_dtype: str = _flag("auto", "Precision of the final evaluation: auto, float32, bfloat16 or float16.")
    cpu_threads: int | None = _flag(None, "Threads for each process. By default the processes share the cores.")
    export_default: str | None = _flag(None, "Also write a LoRA run here, in the form of the shipped default.")


@dataclass
class DataArguments:
    train_data: list[str] = _sources("train on")
    eval_data: list[str] = _sources("evaluate on")
    predict_data: list[str] = _sources("predict, and score if labelled")
    calibration_data: list[str] = _sources("fit `score` on, after training")
    data_dir: str | None = _flag(None, "Where relative paths start, and where to look for public sets before fetching.")
    skip_bad_labels: bool = _flag(False, "Train on after naming the labels that do not match their text.")
    casual_share: float = _flag(0.0, "The share of training questions put in lower case without a question mark.")
    context_share: float = _flag(0.0, "The share of training dialogues given as one plain text.")


def parse_arguments(argv: Sequence[str]) -> tuple[ModelArguments, DataArguments, TrainingArguments]:
    groups = (ModelArguments, DataArguments, TrainingArguments)
    parser = HfArgumentParser(
        groups, description="Train, evaluate and predict with QuISG. A JSON recipe may come first."
    )
    # Our collator builds the inputs, and `gold_spans` are the labels.
    parser.set_defaults(remove_unused_columns=False, label_names=["gold_spans"], dataloader_pin_memory=False)
    if argv and not argv[0].startswith("-"):
        recipe = json.loads(Path(argv[0]).read_bytes())
        if unknown := recipe.keys() - {item.name for group in groups for item in fields(group)}:
            parser.error(f"{argv[0]} has unknown keys: {sorted(unknown)}")
        as_flags = {key: json.dumps(value) if key.endswith("_options") else value for key, value in recipe.items()}
        parser.set_defaults(**as_flags)
        argv = argv[1:]
    model, data, training = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    if not (training.do_train or training.do_eval or training.do_predict or data.calibration_data):
        parser.error("nothing to do: pass --do_train, --do_eval or --do_predict")
    for step, sources in (("train", data.train_data), ("eval", data.eval_data), ("predict", data.predict_data)):
        if getattr(training, f"do_{step}") and not sources:
            parser.error(f"--do_{step} needs --{step}_data")
    if model.export_default and not (model.lora_rank and training.do_train):
        parser.error("--export_default needs --do_train and a --lora_rank")
    return model, data, training
