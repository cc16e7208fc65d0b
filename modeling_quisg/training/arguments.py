"""The arguments of the two scripts, from flags, a JSON recipe, or a recipe followed by flags that override it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from transformers import HfArgumentParser, TrainingArguments


def _flag(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


def _several(description: str) -> Any:
    return field(default_factory=list, metadata={"help": description})


@dataclass
class RunArguments:
    """What both scripts take, beside `TrainingArguments`."""

    model_name_or_path: str = ""
    model_revision: str | None = _flag(None, "The commit, tag or branch of that model.")
    model_options: str = _flag("{}", "A JSON object of settings for the model's config.")
    base_options: str = _flag("{}", "A JSON object of settings for the config of a new model's base, such as dropout.")
    lora_rank: int = _flag(0, "The rank of LoRA; 0 trains every weight.")
    lora_alpha: float = _flag(32.0, "LoRA's updates are scaled by alpha / rank.")
    lora_first_layer: int = _flag(1, "The lowest layer that LoRA adapts, counted from 1.")
    initial_delta: str | None = _flag(
        None, "A delta over the same base to start LoRA and the heads from, where they fit."
    )
    export_default: str | None = _flag(None, "Also write a LoRA run into this folder, as a part of a default model.")
    model_card: str | None = _flag(None, "Also write the trained model's card to this file.")
    license: str | None = _flag(None, "The licence to name in the card, such as cc-by-4.0.")
    publish_to: str | None = field(default=None, init=False)
    inference_dtype: str = field(
        default="auto",
        metadata={"help": "Precision of the final evaluation.", "choices": ["auto", "float32", "bfloat16", "float16"]},
    )
    cpu_threads: int | None = _flag(None, "Threads for each process. By default the processes share the cores.")
    train_data: list[str] = _several("Sources: names of public sets, files, hf://NAME, or JSON objects with options.")
    eval_data: list[str] = _several("Sources to evaluate on.")
    predict_data: list[str] = _several("Sources to predict, and to score if they have labels.")
    data_dir: str | None = _flag(None, "Where relative paths start, unless with ./, and where public sets may lie.")


@dataclass
class SpanArguments(RunArguments):
    """Train, evaluate and predict with QuISG or the span selector. A JSON recipe may come first."""

    model_name_or_path: str = _flag("deepset/roberta-base-squad2", 'Any encoder, a saved model, or "default".')
    task: str = field(default="qa", metadata={"help": "QuISG, or the span selector.", "choices": ["qa", "selector"]})
    ensemble_of: list[str] = _several("Saved selectors to average, weighted by their F1 on the first --eval_data.")
    int8_base: bool = _flag(False, "With LoRA on an x86 CPU: multiply by the frozen weights in 8 bits.")
    do_calibrate: bool = _flag(False, "Fit `score` on --eval_data, after any training.")
    skip_bad_labels: bool = _flag(False, "Train on after naming the labels that do not match their text.")
    casual_share: float = _flag(0.0, "The share of training questions put in lower case without a question mark.")
    context_share: float = _flag(0.0, "The share of training dialogues given as one plain text.")


@dataclass
class GenerationArguments(RunArguments):
    """Train the generator, and evaluate and predict with the whole cascade. A JSON recipe may come first."""

    model_name_or_path: str = _flag("facebook/bart-base", 'A BART model, a saved cascade, or "default".')
    selector: str | None = _flag(
        None, "A saved selector or ensemble. By default the cascade's own, or the shipped one."
    )
    gold_spans: bool = _flag(False, "Evaluate on replies written from the gold spans.")


def parse_arguments(kind: type[RunArguments], argv: Sequence[str]) -> tuple[Any, TrainingArguments]:
    parser = HfArgumentParser((kind, TrainingArguments), description=kind.__doc__)
    parser.set_defaults(remove_unused_columns=False, dataloader_pin_memory=False)  # our collators build the inputs
    if argv and not argv[0].startswith("-"):
        try:
            recipe = json.loads(Path(argv[0]).read_bytes())
        except (OSError, ValueError) as error:
            parser.error(f"cannot read the recipe {argv[0]}: {error}")
        if unknown := recipe.keys() - {item.name for group in (kind, TrainingArguments) for item in fields(group)}:
            parser.error(f"{argv[0]} has unknown keys: {sorted(unknown)}")
        parser.set_defaults(**{key: json.dumps(x) if key.endswith("_options") else x for key, x in recipe.items()})
        argv = argv[1:]
    run, training = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    if not (training.do_train or training.do_eval or training.do_predict):
        parser.error("nothing to do: pass --do_train, --do_eval or --do_predict")
    for step in ("train", "eval", "predict"):
        if getattr(training, f"do_{step}") and not getattr(run, f"{step}_data"):
            parser.error(f"--do_{step} needs --{step}_data")
    if (run.export_default or run.initial_delta) and training.do_train and not run.lora_rank:
        parser.error("--export_default and --initial_delta need a --lora_rank")
    if getattr(run, "int8_base", False) and training.do_train and not run.lora_rank:
        parser.error("--int8_base needs a --lora_rank")
    if getattr(run, "ensemble_of", None) and (training.do_train or not training.do_eval):
        parser.error("--ensemble_of needs --do_eval, and takes members that are already trained")
    if getattr(run, "do_calibrate", False) and not training.do_eval:
        parser.error("--do_calibrate needs --do_eval")
    if training.push_to_hub:
        if not (training.do_train or getattr(run, "do_calibrate", False) or getattr(run, "ensemble_of", None)):
            parser.error("--push_to_hub needs a run that makes a model. For a saved one, use `dialogue-qa publish`")
        # `Trainer` would upload all of `output_dir`, predictions and paths included, so it is not told.
        run.publish_to, training.push_to_hub = training.hub_model_id or Path(training.output_dir).name, False
    return run, training
