"""What a run may do with the contents of its `output_dir`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from .arguments import RunArguments
from .sources import ExampleSet

# Settings that decide what is trained. The others, such as what to evaluate, may change between attempts.
_DECISIVE = (
    "model_name_or_path model_revision model_options base_options lora_rank lora_alpha lora_first_layer train_data "
    "casual_share context_share learning_rate num_train_epochs max_steps warmup_steps per_device_train_batch_size "
    "gradient_accumulation_steps seed task initial_delta lr_scheduler_type weight_decay adam_beta2 selector "
    "optim adam_beta1 adam_epsilon max_grad_norm processes examples"
).split()


def checkpoint_to_resume(args: TrainingArguments, run: RunArguments, sets: Sequence[ExampleSet]) -> str | None:
    """The checkpoint asked for, else the newest whole one in `output_dir`. Never another run's, nor over its model."""
    output = Path(args.output_dir)
    given = asdict(run) | args.to_dict() | {"processes": args.world_size, "examples": _digest(sets)}
    settings = json.loads(json.dumps({name: given[name] for name in _DECISIVE if name in given}))
    record = output / "run.json"
    # `Trainer` writes its state last, so a checkpoint without it was cut short.
    whole = [state.parent for state in output.glob("checkpoint-*/trainer_state.json")]
    if not args.resume_from_checkpoint and (whole or (output / "config.json").exists()):
        before = json.loads(record.read_bytes()) if record.exists() else {}
        if changed := [name for name, value in settings.items() if name not in before or before[name] != value]:
            raise ValueError(
                f"{output} holds another run (it differs in {', '.join(changed)}). Pass a new --output_dir, or "
                "--resume_from_checkpoint to go on from that run with these settings."
            )
    args.distributed_state.wait_for_everyone()
    if args.should_save:
        output.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(settings, indent=1) + "\n")
    newest = max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    return args.resume_from_checkpoint or (str(newest) if newest else None)


def _digest(sets: Sequence[ExampleSet]) -> str:
    """Of what the examples hold, wherever their files lie. A text that many of them share is read once."""
    digest, parts = hashlib.sha256(), dict[int, bytes]()
    for value in (value for _, examples in sets for example in examples for value in vars(example).values()):
        if id(value) not in parts:
            parts[id(value)] = hashlib.sha256(ascii(value).encode()).digest()
        digest.update(parts[id(value)])
    return digest.hexdigest()


def refuse_overwriting(model: Any, run: RunArguments, args: TrainingArguments) -> None:
    """A run that does not train may save only into a folder without a model, or back over the very model it read."""
    output = Path(args.output_dir)
    if (output / "config.json").exists():
        same_kind = json.loads((output / "config.json").read_bytes()).get("model_type") == model.config.model_type
        if not (same_kind and output.resolve() == Path(run.model_name_or_path).resolve()):
            raise ValueError(f"{output} holds a model that this run would replace. Pass a new --output_dir.")
