"""A trained model as a small difference from its base: low-rank updates, and the heads whole."""

import torch
from torch import nn

Delta = dict[str, torch.Tensor]
_DOWN, _UP = ".lora_A.weight", ".lora_B.weight"


@torch.no_grad()
def apply_delta(model: nn.Module, delta: Delta) -> None:
    """Add each B @ A to its weight, and copy in every other tensor. LoRA's scale is already part of B."""
    weights = model.state_dict()
    for name, tensor in delta.items():
        if name.endswith(_DOWN):
            module = name.removesuffix(_DOWN)
            weights[f"{module}.weight"].addmm_(delta[module + _UP].float(), tensor.float())
        elif not name.endswith(_UP):
            weights[name].copy_(tensor)
