"""A layer's linear maps: as they are, or in 8-bit arithmetic for x86 CPUs with VNNI.

Each token has a scale of its own, so what else is in the batch cannot change a result.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

_ZERO = 128  # oneDNN's fast kernels take unsigned inputs; signed ones can fall to a kernel thousands of times slower
_TOP = 126  # not 127, because bf16 may round a product up by one
_ROW_STEP = 16  # oneDNN compiles a kernel for each number of rows, so rows are padded to fewer numbers
_DEEPEST_GELU = 0.171
_TINY = 1e-6
_LEAST_INPUT = 1e-20  # only so that a row of zeros can be divided; gradients can be very small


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
    """8-bit copies of the maps of a block with GELU. The first input is a sample, to show which channels are large."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self._join, self._narrow = _joined([layer.attention.output.dense]), _joined([layer.output.dense])
        self._inputs: Int8Linear | None = None
        self._widen: Int8Linear | None = None

    def query_key_value(self, states: torch.Tensor) -> Sequence[torch.Tensor]:
        own = self.attention
        self._inputs = self._inputs or _joined((own.query, own.key, own.value), states)
        return self._inputs(states).chunk(3, dim=1)

    def join_heads(self, mixed: torch.Tensor) -> torch.Tensor:
        return self._join(mixed)

    def feed_forward(self, states: torch.Tensor) -> torch.Tensor:
        self._widen = self._widen or _joined([self.layer.intermediate.dense], states)
        return self._narrow(torch.ops.aten.gelu_(self._widen(states)), deepest=_DEEPEST_GELU)


class Int8Linear:
    """A linear map. Without a `sample` or `keep_input`, a call overwrites its input."""

    def __init__(
        self,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        sample: torch.Tensor | None = None,
        keep_input: bool = False,
    ) -> None:
        weight = weight.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        self._bias, self._keep_input, self._shrink = bias, keep_input, None
        if sample is not None:
            # After a layer norm, a few channels are many times larger than the rest and would leave them no
            # resolution. Half of that difference moves into the weights (SmoothQuant; Xiao et al., 2023).
            sizes = sample.float().square().mean(0).sqrt().clamp(min=_TINY)
            self._shrink = (sizes.median() / sizes).clamp(max=1).sqrt().to(sample.dtype)
            weight /= self._shrink
        self._scales = weight.abs().amax(1).clamp(min=_TINY) / 127
        self._weight = torch.ops.onednn.qlinear_prepack(weight.div_(self._scales[:, None]).round_().char(), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, states: torch.Tensor, deepest: float | None = None) -> torch.Tensor:
        """`deepest` is how far below zero the input can go, if that is known; it saves a pass."""
        count, width = states.shape
        states = states if self._shrink is None else states * self._shrink
        # Positive floats sort as their bits do, and the largest integer is found several times faster.
        bits = (states if deepest else states.abs()).view(torch.int16 if states.itemsize == 2 else torch.int32)
        steps = bits.amax(1, keepdim=True).view(states.dtype).clamp_(min=deepest or _LEAST_INPUT) / _TOP
        whole = torch.empty(count + -count % _ROW_STEP, width, dtype=torch.int8)
        whole[:count] = (states / steps if self._keep_input else states.div_(steps)).round_()
        inputs = whole.view(torch.uint8).add_(_ZERO), 1.0, _ZERO
        products = torch.ops.onednn.qlinear_pointwise(
            *inputs, self._weight, self._scales, self._zeros, None, 1.0, 0, states.dtype, "none", [], ""
        )
        products = products[:count]
        return products.mul_(steps) if self._bias is None else torch.addcmul(self._bias, products, steps, out=products)


def _joined(maps: Sequence[nn.Linear], sample: torch.Tensor | None = None) -> Int8Linear:
    """Maps of one input, as one."""
    return Int8Linear(torch.cat([own.weight for own in maps]), torch.cat([own.bias for own in maps]), sample)
