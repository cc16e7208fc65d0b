"""A layer's linear maps: as they are, or in 8-bit arithmetic for x86 CPUs with VNNI.

No scale is shared between tokens of the input, so what else is in the batch cannot change a result.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

_ZERO = 128  # oneDNN's fast kernels take unsigned inputs; signed ones can fall to a kernel thousands of times slower
_TOP = 126  # not 127, because bf16 may round a product up by one
_ROW_STEP = 16  # oneDNN compiles a kernel for each number of rows, so rows are padded to fewer numbers
_HEADROOM = 1.2  # over the largest value of the sample
_SMOOTHING = 0.35  # of 1, which would make all channels alike
_TINY = 1e-6


class LayerMaps:
    """The linear maps of one BERT block, through the block's own modules."""

    def __init__(self, layer: Any) -> None:
        self.layer, self.attention = layer, layer.attention.self

    def query_key_value(self, states: torch.Tensor) -> Sequence[torch.Tensor]:
        return self.attention.query(states), self.attention.key(states), self.attention.value(states)

    def join_heads(self, mixed: torch.Tensor) -> torch.Tensor:
        return self.layer.attention.output.dense(mixed)

    def feed_forward(self, states: torch.Tensor) -> torch.Tensor:
        return self.layer.output.dense(self.layer.intermediate(states))


class Int8Maps(LayerMaps):
    """8-bit copies of the maps, for a block with GELU. The first input is a sample, which fixes the scales."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self._join, self._narrow = _ScaledByToken(layer.attention.output.dense), _ScaledByToken(layer.output.dense)
        self._inputs: _ScaledOnce | None = None
        self._widen: _ScaledOnce | None = None

    def query_key_value(self, states: torch.Tensor) -> Sequence[torch.Tensor]:
        own = self.attention
        self._inputs = self._inputs or _ScaledOnce((own.query, own.key, own.value), states)
        return self._inputs(states).chunk(3, dim=1)

    def join_heads(self, mixed: torch.Tensor) -> torch.Tensor:
        return self._join(mixed, mixed.abs())

    def feed_forward(self, states: torch.Tensor) -> torch.Tensor:
        self._widen = self._widen or _ScaledOnce((self.layer.intermediate.dense,), states)
        wide = self._widen(states, "gelu")
        return self._narrow(wide, wide, least=0.17)  # GELU is never below -0.17


class _Packed:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, mean_input: torch.Tensor | None = None) -> None:
        self._scales = weight.abs().amax(1).clamp(min=_TINY) / 127
        whole = (weight / self._scales[:, None]).round_()
        self._weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        # The bias takes up what rounding the weights does to a typical input.
        self._bias = bias if mean_input is None else bias + weight @ mean_input - whole @ mean_input * self._scales

    def _multiply(self, scaled: torch.Tensor, bias: torch.Tensor | None = None, then: str = "none") -> torch.Tensor:
        count, width = scaled.shape
        whole = torch.empty(count + -count % _ROW_STEP, width, dtype=torch.int8)
        whole[:count] = scaled.round_()
        inputs = whole.view(torch.uint8).add_(_ZERO), 1.0, _ZERO
        return torch.ops.onednn.qlinear_pointwise(
            *inputs, self._weight, self._scales, self._zeros, bias, 1.0, 0, scaled.dtype, then, [], "none"
        )[:count]


class _ScaledOnce(_Packed):
    """For the output of a layer norm, whose range varies little. Bias and activation are then part of the kernel."""

    def __init__(self, maps: Sequence[nn.Linear], sample: torch.Tensor) -> None:
        # A few channels are many times larger than the rest, and would leave them no resolution. Part of that
        # difference moves into the weights (SmoothQuant; Xiao et al., 2023).
        sizes = sample.float().abs().amax(0).clamp(min=_TINY)
        shrink = (2 * sizes.median() / sizes).clamp(max=1) ** _SMOOTHING
        self._factors = (shrink * _TOP / (_HEADROOM * (shrink * sizes).max())).to(sample.dtype)
        weight, bias = (torch.cat([getattr(linear, name) for linear in maps]).float() for name in ("weight", "bias"))
        super().__init__(weight / self._factors, bias, sample.float().mean(0) * self._factors)

    def __call__(self, states: torch.Tensor, then: str = "none") -> torch.Tensor:
        return self._multiply((states * self._factors).clamp_(-_TOP, _TOP), self._bias, then)


class _ScaledByToken(_Packed):
    """For inputs whose range differs widely between tokens. It overwrites them."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.weight.float(), linear.bias)

    def __call__(self, states: torch.Tensor, sizes: torch.Tensor, least: float = _TINY) -> torch.Tensor:
        # Positive floats sort as their bits do, and the largest integer is found several times faster.
        bits = sizes.view(torch.int16 if sizes.itemsize == 2 else torch.int32)
        steps = bits.amax(1, keepdim=True).view(sizes.dtype).clamp_(min=least) / _TOP
        return self._multiply(states.div_(steps)).mul_(steps).add_(self._bias)
