"""A trained model's card, filled from the run itself."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult
from transformers import TrainingArguments

from ..cards import make_card
from .arguments import RunArguments
from .files import PUBLIC
from .sources import ExampleSet, Source

_CREDITS = {
    "friendsqa": "FriendsQA (Yang and Choi, 2019; split by Li and Choi, 2020), labelled by crowd workers. Apache-2.0.",
    "molweni": "Molweni (Li et al., 2020), labelled by students of Harbin Institute of Technology. Apache-2.0.",
    "doc2dial": "doc2dial v1.0.1 (Feng et al., 2020), written by crowd workers. CC BY 3.0.",
}
_SETTINGS = (
    "lora_rank lora_alpha lora_first_layer learning_rate num_train_epochs max_steps per_device_train_batch_size "
    "gradient_accumulation_steps lr_scheduler_type warmup_steps weight_decay bf16 seed"
).split()


def run_card(
    config: Any,
    run: RunArguments,
    args: TrainingArguments,
    sets: Sequence[Sequence[ExampleSet]],
    metrics: dict[str, float],
) -> str:
    """`sets` are those trained on, evaluated and predicted. No path and no example goes into the card."""
    train_sets, eval_sets, predict_sets = sets
    base = (
        None if Path(run.model_name_or_path).exists() or run.model_name_or_path == "default" else run.model_name_or_path
    )
    rows, results = [], []
    for prefix, default_split, own_sets in (("eval", "dev", eval_sets), ("test", "test", predict_sets)):
        for source, examples in own_sets:
            split, start = source.split or default_split, f"{prefix}_{source.name}_"
            longer = tuple(f"{prefix}_{other.name}_" for other, _ in own_sets if len(other.name) > len(source.name))
            own = {
                k.removeprefix(start): x for k, x in metrics.items() if k.startswith(start) and not k.startswith(longer)
            }
            scores = {name: round(float(value), 1) for name, value in own.items() if name != "examples"}
            rows += [[source.name, split, len(examples), ", ".join(f"{k} {x}" for k, x in scores.items())]] * bool(
                scores
            )
            results += [
                EvalResult("question-answering", source.name, source.name, name, value, dataset_split=split)
                for name, value in scores.items()
            ]
    data = [[source.name, len(examples), _credit(source)] for source, examples in train_sets]
    recipe = {name: getattr(run if hasattr(run, name) else args, name) for name in _SETTINGS}
    recipe["repeat"] = {source.name: source.repeat for source, _ in train_sets}
    origin = (f"`{base}`" if base else "another model") + " and an earlier run's delta" * bool(run.initial_delta)
    sections = [
        f"## Training\n\nFrom {origin}. Expect it to work on text like its data.",
        _table(["data", "examples", "credit and licence"], data),
        f"```json\n{json.dumps(recipe, indent=2)}\n```",
        *(["## Results", _table(["data", "split", "examples", "scores"], rows)] if rows else []),
    ]
    return make_card(config.model_type, sections, base_model=base, license=run.license, eval_results=results or None)


def _credit(source: Source) -> str:
    known = _CREDITS[source.data] if source.data in PUBLIC else source.data if source.data.startswith("hf://") else ""
    return " ".join(filter(None, (known, source.credit))) or "The trainer's own data."


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Names and credits are users' text, so whatever Markdown or HTML would act on is escaped."""

    def cell(value: Any) -> str:
        return re.sub(r"[\\`*\[\]<>|&]|(?<!\w)_", r"\\\g<0>", " ".join(str(value).split()))

    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in (header, ["---"] * len(header), *rows))
