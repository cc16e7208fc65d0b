"""Train LoRA over a base whose frozen linear maps multiply in 8 bits, forwards and backwards.

Those products are most of a step on a CPU. Gradients have a scale for each token, as in SwitchBack (Wortsman et al.,
2023), and the weights that are trained never leave floating point.
"""

from functools import partial
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch import nn

from ..encoder import WindowEncoder
from ..layer_maps import Int8Linear
from ..precision import int8_fits


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: torch.Tensor, frozen: _FrozenMap) -> torch.Tensor:
        context.frozen = frozen
        return frozen.forwards(states)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:  # type: ignore[override]
        return context.frozen.backwards.in_blocks(gradient, gradient.dtype), None


class _FrozenMap:
    """One linear map and its transpose. The first input is a sample, to show which channels are large."""

    def __init__(self, linear: nn.Linear) -> None:
        self.linear = linear
        self._packed: Int8Linear | None = None
        self.backwards = Int8Linear(linear.weight.T, keep_input=True)

    def forwards(self, states: torch.Tensor) -> torch.Tensor:
        self._packed = self._packed or Int8Linear(self.linear.weight, self.linear.bias, states)
        return self._packed.in_blocks(states, states.dtype)


def use_int8_base(model: nn.Module, device: torch.device) -> None:
    """Switch the frozen maps of each encoder in a model that has LoRA added, to be trained on `device`."""
    for encoder in (module for module in model.modules() if isinstance(module, WindowEncoder)):
        if not (encoder.stepwise and int8_fits(device)):
            raise ValueError("--int8_base needs an x86 CPU with AVX2 (--use_cpu), and an encoder with BERT's block.")
        for name, module in encoder.base.encoder.named_modules():
            if isinstance(module, LoraLayer):
                module.forward = partial(_forward, _FrozenMap(module.base_layer), module)
            elif isinstance(module, nn.Linear) and not ("lora_" in name or name.endswith("base_layer")):
                module.forward = partial(_forward, _FrozenMap(module), None)  # type: ignore[method-assign]
        encoder.run_sample()


def _forward(frozen: _FrozenMap, adapter: Any, states: torch.Tensor) -> torch.Tensor:
    states = states.to(frozen.linear.weight.dtype)  # autocast may have changed it
    product = _Product.apply(states, frozen)
    if adapter is None:
        return product
    down, up = (side["default"].weight.to(states.dtype) for side in (adapter.lora_A, adapter.lora_B))
    return product.addmm_((states @ down.T).to(product.dtype), up.T, alpha=adapter.scaling["default"])
