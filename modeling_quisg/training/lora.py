"""Train low-rank updates of the encoder with peft, and turn them into a delta."""

import re
from collections.abc import Sequence

import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from torch import nn
from transformers import PreTrainedModel


def add_lora(
    model: PreTrainedModel, heads: Sequence[str], rank: int, alpha: float, first_layer: int, frozen_dtype: torch.dtype
) -> PeftModel:
    """Adapt every linear map of the base from `first_layer` (counted from 1) up, and train `heads` whole."""
    targets = []
    for name, module in model.named_modules():
        layer = re.search(r"\.(\d+)\.", name)
        in_head = any(part in heads for part in name.split("."))
        if isinstance(module, nn.Linear) and not in_head and layer and int(layer[1]) + 1 >= first_layer:
            targets.append(name)
    if not targets:
        raise ValueError(f"`lora_first_layer` is {first_layer}, and the encoder has no such layer.")
    present = [name for name, _ in model.named_modules() if name.rpartition(".")[2] in heads]
    adapted = get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets, modules_to_save=present)
    )
    for name, parameter in adapted.named_parameters():
        if not parameter.requires_grad and not any(part in heads for part in name.split(".")):
            parameter.data = parameter.data.to(frozen_dtype)
    for module in adapted.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = frozen_dtype == torch.float32  # else autocast would cast it straight back
    return adapted


def delta_of(model: PeftModel) -> dict[str, torch.Tensor]:
    """What `deltas.apply_delta` takes, in half precision."""
    config = model.peft_config["default"]
    return {
        name.removeprefix("base_model.model."): (
            tensor * (config.lora_alpha / config.r if ".lora_B." in name else 1)
        ).to("cpu", torch.float16)
        for name, tensor in get_peft_model_state_dict(model, save_embedding_layers=False).items()
    }
