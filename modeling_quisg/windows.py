"""Cut a sequence of turns into overlapping windows that together hold every token."""

from collections.abc import Sequence
from typing import NamedTuple


class Piece(NamedTuple):
    """Tokens `start` to `end` (exclusive) of one turn."""

    turn: int
    start: int
    end: int


Windows = list[list[Piece]]


def cut_windows(lengths: Sequence[int], overheads: Sequence[int], size: int, overlap: int) -> Windows:
    """Pack turns of `lengths` tokens into windows of at most `size`, cutting between turns where possible.

    Each piece of a turn costs that turn's overhead (its speaker's name and a separator). A window repeats as many
    closing turns of the one before as fit in `overlap`. A turn too long for any window is cut into pieces that share
    `overlap` tokens, so every span of up to that length lies whole in some window. Empty turns are left out.
    """
    windows: Windows = []
    window: list[Piece] = []
    used = 0

    def cost(piece: Piece) -> int:
        return piece.end - piece.start + overheads[piece.turn]

    for turn, length in enumerate(lengths):
        for piece in _pieces(turn, length, size - overheads[turn], overlap):
            if used + cost(piece) > size:
                windows.append(window)
                room, kept, used = min(overlap, size - cost(piece)), len(window), 0
                while kept > 1 and used + cost(window[kept - 1]) <= room:
                    kept -= 1
                    used += cost(window[kept])
                window = window[kept:]
            window.append(piece)
            used += cost(piece)
    return [*windows, window] if window else windows


def _pieces(turn: int, length: int, room: int, overlap: int) -> list[Piece]:
    if length <= room:
        return [Piece(turn, 0, length)] if length else []
    if room <= overlap:
        raise ValueError(f"A window has room for {room} tokens of a turn, which must exceed the overlap of {overlap}.")
    return [Piece(turn, start, min(start + room, length)) for start in range(0, length - overlap, room - overlap)]
