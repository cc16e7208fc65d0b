"""Train low-rank updates of a base with peft, and turn them into a delta."""

import re
from collections.abc import Sequence

import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch import nn
from transformers import PreTrainedModel, TrainingArguments

from .arguments import RunArguments

_PREFIX = "base_model.model."


def add_lora(model: PreTrainedModel, heads: Sequence[str], run: RunArguments, args: TrainingArguments) -> PeftModel:
    """Adapt every trainable linear map in the base's layers from `lora_first_layer` up, and train `heads` whole."""

    def in_head(name: str) -> bool:
        return any(part in heads for part in name.split("."))

    maps = [name for name, x in model.named_modules() if isinstance(x, nn.Linear) and x.weight.requires_grad]
    layers = {name: re.search(r"\.(\d+)\.", name) for name in maps}
    targets = [name for name, n in layers.items() if n and int(n[1]) + 1 >= run.lora_first_layer and not in_head(name)]
    if not targets:
        raise ValueError(f"`lora_first_layer` is {run.lora_first_layer}, and the base has no such layer.")
    whole = [name for name, _ in model.named_modules() if name.rpartition(".")[2] in heads]
    config = LoraConfig(
        r=run.lora_rank, lora_alpha=run.lora_alpha, target_modules=targets, modules_to_save=whole or None
    )
    adapted = get_peft_model(model, config)
    if run.initial_delta:
        _start_from(adapted, run.initial_delta)
    if args.bf16:
        for name, parameter in adapted.named_parameters():
            if not parameter.requires_grad and not in_head(name):
                parameter.data = parameter.data.bfloat16()
        for module in adapted.modules():
            if isinstance(module, LoraLayer):
                module.cast_input_dtype_enabled = False  # autocast would cast it straight back
    return adapted


def delta_of(model: PeftModel) -> dict[str, torch.Tensor]:
    """What `deltas.apply_delta` takes, in half precision."""
    return {
        name.removeprefix(_PREFIX): (tensor * _scale(model, name)).to("cpu", torch.float16)
        for name, tensor in get_peft_model_state_dict(model, save_embedding_layers=False).items()
    }


def _start_from(model: PeftModel, file: str) -> None:
    state = get_peft_model_state_dict(model, save_embedding_layers=False)
    given = {_PREFIX + name: tensor.float() / _scale(model, name) for name, tensor in load_file(file).items()}
    fitting = {name: tensor for name, tensor in given.items() if name in state and state[name].shape == tensor.shape}
    if any(".lora_" in name for name in given.keys() - fitting.keys()):
        raise ValueError(f"{file} was trained with another base, `lora_rank` or `lora_first_layer`.")
    set_peft_model_state_dict(model, state | fitting)


def _scale(model: PeftModel, name: str) -> float:
    config = model.peft_config["default"]
    return config.lora_alpha / config.r if ".lora_B." in name else 1.0
