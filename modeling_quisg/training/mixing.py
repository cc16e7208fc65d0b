"""A training set that mixes sources, and the choice of which windows of an example to train on."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..layout import WindowMaker
from ..windows import Piece, Windows
from .sources import ExampleSet, Source

_WHOLE_WITHIN = 1.3  # a text that exceeds the crop by no more than this factor is not cut
_HARD_SHARE, _HARDEST = 0.7, 2  # this share of the windows without the answer is from the few that a search puts first


class MixedSet(torch.utils.data.Dataset):
    """Each item is drawn from (seed, epoch, index) alone, so that a resumed run sees what a whole one would."""

    def __init__(self, sets: Sequence[ExampleSet], seed: int) -> None:
        self.seed = seed
        self.epoch = torch.tensor(0).share_memory_()  # so that workers which outlast an epoch see it change
        self.items: list[tuple[Source, Any]] = []
        rng = random.Random(seed)
        for source, examples in sets:
            whole, rest = divmod(round(source.repeat * len(examples)), len(examples))
            self.items += [(source, example) for example in [*examples] * whole + rng.sample(examples, rest)]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        source, example = self.items[index]
        try:
            return self.draw(source, example, random.Random(f"{self.seed} {int(self.epoch)} {index}"))
        except ValueError as error:
            raise ValueError(f"{source.data}, {example.id}: {error}") from error

    def draw(self, source: Source, example: Any, rng: random.Random) -> Any:
        raise NotImplementedError


def check_crops(sets: Sequence[ExampleSet], overlap: int) -> None:
    for source, _ in sets:
        if source.crop_tokens and not overlap < source.crop_tokens[0] <= source.crop_tokens[1]:
            raise ValueError(f"`crop_tokens` of {source.name} must be [least, most], with the least above {overlap}.")


def crop(cut: Callable[[int | None], Windows], source: Source, rng: random.Random) -> Windows:
    """Windows of a random size from the source's range; short ones make training several times cheaper."""
    if not source.crop_tokens:
        return cut(None)
    size = rng.randint(*source.crop_tokens)
    windows = cut(int(size * _WHOLE_WITHIN))
    return windows if len(windows) == 1 else cut(size)


def most_central(windows: Windows, turn: int) -> list[Piece]:
    """The window with the most tokens on the shorter side of the turn."""

    def margin(window: Sequence[Piece]) -> int:
        before = sum(piece.end - piece.start for piece in window if piece.turn < turn)
        return min(before, sum(piece.end - piece.start for piece in window if piece.turn > turn))

    return max(windows, key=margin)


def add_others(
    maker: WindowMaker, query: Any, chosen: Windows, others: Windows, source: Source, rng: random.Random
) -> Windows:
    """Add `other_windows` windows without the answer (on average), and one more if no window has it."""
    count = int(source.other_windows) + (rng.random() < source.other_windows % 1) + (not chosen)
    ranked = [others[i] for i in maker.ranker(query.source, others)(query)] if count and others else []
    chosen = [*chosen]
    for _ in range(min(count, len(ranked))):
        among = min(len(ranked), _HARDEST) if rng.random() < _HARD_SHARE else len(ranked)
        chosen.append(ranked.pop(rng.randrange(among)))
    return sorted(chosen)
