"""The tokens that are still being read, either laid end to end or padded to a row for each window."""

import torch


class Packing:
    """Made from a mask (windows, tokens). A window with no token left has no row.

    Attributes:
        rows: (rows), the window of each row.
        real: (rows, slots), false in the padding.
        positions: (rows, slots), each token's place in its window.
    """

    def __init__(self, alive: torch.Tensor) -> None:
        counts = alive.sum(1)
        self.rows = counts.nonzero()[:, 0]
        self.lengths: list[int] = counts[self.rows].tolist()
        if not self.lengths:
            raise ValueError("There is nothing to read: the attention mask is 0 everywhere.")
        self.real = torch.arange(max(self.lengths), device=alive.device) < counts[self.rows, None]
        self._slots = self.real.flatten().nonzero()[:, 0]
        self._shape, self._places = alive.shape, alive.flatten().nonzero()[:, 0]
        self.positions = self.pad(self._places % alive.shape[1])

    def pad(self, packed: torch.Tensor) -> torch.Tensor:
        """(tokens, ...) to (rows, slots, ...), with zeros in the padding."""
        blank = packed.new_zeros(self.real.numel(), *packed.shape[1:])
        return blank.index_copy_(0, self._slots, packed).unflatten(0, self.real.shape)

    def unpad(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1).index_select(0, self._slots)

    def take(self, column: torch.Tensor) -> torch.Tensor:
        """(windows, tokens, ...) to (rows, slots, ...). The padding gets what a window's first token has."""
        return column[self.rows[:, None], self.positions]

    def put_back(self, padded: torch.Tensor, rest: float) -> torch.Tensor:
        """The reverse of `take`, with `rest` for all other tokens."""
        blank = padded.new_full((self._shape.numel(), *padded.shape[2:]), rest)
        return blank.index_copy_(0, self._places, self.unpad(padded)).unflatten(0, self._shape)

    def by_window(self, values: torch.Tensor, rest: float) -> torch.Tensor:
        """(rows, ...) to (windows, ...), with `rest` for those that have no row."""
        return values.new_full((self._shape[0], *values.shape[1:]), rest).index_copy_(0, self.rows, values)
