"""The steps of a layer: as they are, or in 8-bit arithmetic for x86 CPUs.

Each token has a scale of its own, so what else is in the batch cannot change a result.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .packing import Packing
from .precision import has_vnni

_ROW_STEP = 16  # oneDNN compiles a kernel for each number of rows, so rows are padded to fewer numbers
_BLOCK_ROWS = 256  # so that what one step writes is still in the cache for the next
_ROUNDING = 2.0**23  # adding this rounds a float32 to a whole number, which is then its last byte
_TINY = 1e-6
_SMOOTHING = 0.25  # of 0.1 to 0.5, this left the default model nearest to its float32 self
_SAFE_TOTAL = 1e30  # sums of powers between this and its inverse lose nothing in bf16 or float32


class Bytes(NamedTuple):
    """How a row becomes unsigned bytes. With signed ones, oneDNN can fall to a kernel thousands of times slower."""

    zero: int
    least_step: float
    size: Callable[[torch.Tensor], torch.Tensor]


EITHER_SIGN = Bytes(128, 1e-22, torch.abs)  # gradients can be very small
AFTER_GELU = Bytes(20, 0.171 / 20, lambda states: states)  # it is never below -0.171, which leaves more steps above


class LayerMaps:
    """The steps of one BERT block, through the block's own modules."""

    def __init__(self, layer: Any) -> None:
        self.layer, self.attention = layer, layer.attention.self

    def query_key_value(self, states: torch.Tensor) -> Sequence[torch.Tensor]:
        """The queries come scaled for `attend`."""
        own = self.attention
        return own.query(states) * own.scaling, own.key(states), own.value(states)

    def attend_in_turn(self, parts: Sequence[torch.Tensor], packing: Packing) -> torch.Tensor:
        """The queries, keys and values are each (tokens, heads, width), as is the result."""
        windows = zip(*(own.transpose(0, 1).split(packing.lengths, dim=1) for own in parts), strict=True)
        return torch.cat([self.attend(*window).transpose(0, 1) for window in windows])

    def attend_at_once(self, parts: Sequence[torch.Tensor], packing: Packing) -> torch.Tensor:
        query, key, value = (packing.pad(own).transpose(1, 2) for own in parts)
        dropout = self.attention.dropout.p * self.attention.training
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):  # cuDNN's compiles for each new shape
            mixed = scaled_dot_product_attention(query, key, value, packing.real[:, None, None], dropout, scale=1.0)
        return packing.unpad(mixed.transpose(1, 2))

    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        """Each is (heads, tokens of one window, width), as is the result."""
        return self.attention.dropout((query @ key.contiguous().mT).softmax(-1)) @ value

    def after_attention(self, mixed: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        return self.layer.feed_forward_chunk(self.layer.attention.output(mixed, states))


class Int8Maps(LayerMaps):
    """8-bit copies of the maps of a block with GELU. The first input is a sample, to show which channels are large.

    Between the products, states are in float32: CPUs have no other arithmetic in bf16, and converting costs the most.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        middle, last = layer.attention.output, layer.output
        self._join = Int8Linear(middle.dense.weight, middle.dense.bias)
        self._narrow = Int8Linear(last.dense.weight, last.dense.bias, coding=AFTER_GELU)
        self._norms = [copy.deepcopy(part.LayerNorm).float() for part in (middle, last)]
        self._inputs: Int8Linear | None = None
        self._widen: Int8Linear | None = None

    def query_key_value(self, states: torch.Tensor) -> Sequence[torch.Tensor]:
        own, scale = self.attention, self.attention.scaling / math.log(2)
        self._inputs = self._inputs or Int8Linear(
            torch.cat([own.query.weight.float() * scale, own.key.weight, own.value.weight]),
            torch.cat([own.query.bias.float() * scale, own.key.bias, own.value.bias]),
            states,
        )
        return self._inputs.in_blocks(states, own.query.weight.dtype).chunk(3, dim=1)

    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        """Powers of 2, divided by their sum only after they have weighed the values: a third of a softmax's time."""
        powers = (query @ key.contiguous().mT).exp2_()
        totals = powers.sum(-1, keepdim=True).float()
        least, most = totals.aminmax()
        if least > 1 / _SAFE_TOTAL and most < _SAFE_TOTAL:
            return (powers @ value).float().div_(totals)
        return super().attend(query * math.log(2), key, value).float()

    def after_attention(self, mixed: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        return torch.cat([self._finish(*pair) for pair in zip(_blocks(mixed), _blocks(states), strict=True)])

    def _finish(self, mixed: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        states, dense = self._norms[0](self._join(mixed).add_(states)), self.layer.intermediate.dense
        self._widen = self._widen or Int8Linear(dense.weight, dense.bias, states)
        return self._norms[1](self._narrow(torch.ops.aten.gelu_(self._widen(states))).add_(states))


class Int8Linear:
    """A linear map, whose result is in float32. Without a `sample` or `keep_input`, a call may overwrite its input."""

    def __init__(
        self,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        sample: torch.Tensor | None = None,
        keep_input: bool = False,
        coding: Bytes = EITHER_SIGN,
    ) -> None:
        weight = weight.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        self._bias = torch.zeros(len(weight)) if bias is None else bias.float()
        self._keep_input, self._coding = keep_input, coding
        self._levelling: tuple[torch.Tensor, torch.Tensor] | None = None
        if sample is not None:
            # After a layer norm, a few channels are many times larger than the rest and would leave them no
            # resolution. Their mean moves into the bias, and part of their spread into the weights (SmoothQuant;
            # Xiao et al., 2023).
            spreads, means = torch.std_mean(sample.float(), 0)
            shrink = (spreads.median() / spreads.clamp(min=_TINY)).clamp(_TINY, 1) ** _SMOOTHING
            self._bias, self._levelling = self._bias.addmv(weight, means), (-means * shrink, shrink)
            weight /= shrink
        self._offset = torch.full(weight.shape[1:], _ROUNDING + coding.zero, dtype=torch.float32)
        self._scales = _largest(weight).clamp(min=_TINY) / 127
        self._weight = torch.ops.onednn.qlinear_prepack(weight.div_(self._scales[:, None]).round_().char(), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        (count, width), (zero, least_step, size) = states.shape, self._coding
        if self._levelling is None:
            states = states.to(torch.float32, copy=self._keep_input)
        else:
            shift, shrink = self._levelling
            states = torch.addcmul(shift, states.float(), shrink)
        steps = size(states).amax(1, keepdim=True).div_(255 - zero).clamp_(min=least_step)
        whole = torch.empty(count + -count % _ROW_STEP, width, dtype=torch.uint8)
        whole[:count] = torch.addcmul(self._offset, states, steps.reciprocal(), out=states).view(torch.int32)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, zero, self._weight, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )[:count]
        return torch.addcmul(self._bias, products, steps, out=products)

    def in_blocks(self, states: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """The result for any number of rows, in `dtype`."""
        found = states.new_empty(len(states), len(self._bias), dtype=dtype)
        for place, block in zip(_blocks(found), _blocks(states), strict=True):
            place.copy_(self(block))
        return found


def _largest(weight: torch.Tensor) -> torch.Tensor:
    """What each row must fit in a byte. Without VNNI that includes the sum of any two neighbours, because x86 then adds
    their products with a byte each in 16 bits.
    """
    sizes = weight.abs().amax(1)
    return sizes if has_vnni() else sizes.maximum((weight[:, 1:] + weight[:, :-1]).abs_().amax(1))


def _blocks(states: torch.Tensor) -> Sequence[torch.Tensor]:
    return states.split(_BLOCK_ROWS)
