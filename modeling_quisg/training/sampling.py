"""Training items: a mix of sources, each question with a window that holds its answer and some that do not."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ..dialogue import Turn
from ..features import Preprocessor, Query, TokenisedDialogue
from ..tokens import SENTENCE_MARKS
from ..windows import Piece
from .examples import Answer, Example
from .sources import Source

# A gold answer as (turn, first token, last token); the tokens are `None` for the turn's speaker.
Gold = tuple[int, int | None, int | None]
_WHOLE_WITHIN = 1.3  # a dialogue that exceeds the crop by no more than this factor is not cut
_HARD_SHARE = 0.7  # of the windows without the answer, those picked for sharing words with the question


class TrainingSet(torch.utils.data.Dataset):
    """Each item is the window features of one question, drawn from (seed, epoch, index) alone so that runs resume."""

    def __init__(
        self,
        sources: Sequence[tuple[Source, list[Example]]],
        preprocessor: Preprocessor,
        seed: int,
        casual_share: float = 0.0,
        context_share: float = 0.0,
    ) -> None:
        self.preprocessor, self.seed, self.epoch = preprocessor, seed, 0
        self.casual_share, self.context_share = casual_share, context_share
        self.items: list[tuple[Source, Example]] = []
        self._tokenised: dict[int, TokenisedDialogue] = {}
        rng = random.Random(seed)
        for source, examples in sources:
            whole, rest = divmod(round(source.repeat * len(examples)), len(examples))
            self.items += [(source, example) for example in examples * whole + rng.sample(examples, rest)]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> list[dict[str, np.ndarray]]:
        rng = random.Random(f"{self.seed} {self.epoch} {index}")
        source, example = self.items[index]
        if rng.random() < self.context_share:
            example = as_context(example)
            dialogue = self.preprocessor.tokenise(example.turns)
        else:
            if id(example.turns) not in self._tokenised:
                self._tokenised[id(example.turns)] = self.preprocessor.tokenise(example.turns)
            dialogue = self._tokenised[id(example.turns)]
        question = example.question
        if rng.random() < self.casual_share:
            question = question.lower().rstrip("? ") or question
        query = self.preprocessor.query(question, dialogue)
        golds = [gold for answer in example.answers or () if (gold := _gold_tokens(answer, dialogue))]
        return [self._labelled(query, window, golds) for window in self._choose_windows(query, golds, source, rng)]

    def _choose_windows(self, query: Query, golds: list[Gold], source: Source, rng: random.Random) -> list[list[Piece]]:
        size = rng.randint(*source.crop_tokens) if source.crop_tokens else None
        windows = self.preprocessor.windows(query, size and int(size * _WHOLE_WITHIN))
        if size and len(windows) > 1:
            windows = self.preprocessor.windows(query, size)
        holding = [window for window in windows if any(_holds(window, gold) for gold in golds)]
        others = [window for window in windows if not any(_touches(window, gold) for gold in golds)]
        chosen = []
        if holding:
            gold = rng.choice([gold for gold in golds if any(_holds(window, gold) for window in holding)])
            chosen.append(max((w for w in holding if _holds(w, gold)), key=lambda w: _margin(w, gold[0])))
        extra = int(source.other_windows) + (rng.random() < source.other_windows % 1)
        others = others if others or chosen else windows
        for _ in range(min(extra + (not chosen), len(others))):
            hard = len(others) > 1 and rng.random() < _HARD_SHARE
            chosen.append(others.pop(_most_alike(query, others, rng) if hard else rng.randrange(len(others))))
        return sorted(chosen)

    def _labelled(self, query: Query, window: list[Piece], golds: list[Gold]) -> dict[str, np.ndarray]:
        features = self.preprocessor.features(query, window)
        spans = set()
        for turn, first, last in (gold for gold in golds if _holds(window, gold)):
            begin = int(np.argmax(features["turn_ids"] == turn))
            name = len(query.dialogue.names[query.dialogue.turns[turn].speaker])
            if first is None or last is None:
                spans.add((begin, begin + name - 2))
            else:
                shift = begin + name - next(piece.start for piece in window if piece.turn == turn)
                spans.add((first + shift, last + shift))
        return {**features, "gold_spans": np.array(sorted(spans) or [(-1, -1)], np.int64)}


def as_context(example: Example) -> Example:
    """The same question over the dialogue as one plain text, as `context=` passes it."""
    heads = ["" if turn.speaker is None else f"{turn.speaker}: " for turn in example.turns]
    lines = [f"{head}{turn.text}\n" for head, turn in zip(heads, example.turns, strict=True)]
    starts = np.cumsum([0, *map(len, lines)]).tolist()
    answers = [
        Answer(
            answer.text,
            0,
            starts[answer.turn] + (0 if answer.start is None else len(heads[answer.turn]) + answer.start),
        )
        for answer in example.answers or ()
    ]
    return replace(example, turns=[Turn(None, "".join(lines))], answers=answers)


def _gold_tokens(answer: Answer, dialogue: TokenisedDialogue) -> Gold | None:
    """The answer without the punctuation around it, widened to whole words."""
    if answer.start is None:
        return answer.turn, None, None
    tokens = dialogue.texts[answer.turn]
    lead = re.match(rf"(?:[{SENTENCE_MARKS}]*\s)*", answer.text)
    start, end = lead.end() if lead else 0, len(answer.text.rstrip(SENTENCE_MARKS + " "))
    start, end = (start, end) if start < end else (0, len(answer.text))
    span = tokens.covering(answer.start + start, answer.start + end)
    if span is None:
        return None
    starts, ends = (np.flatnonzero(column) for column in tokens.edges.T)
    first, last = starts[starts <= span[0]], ends[ends >= span[1]]
    return answer.turn, int(first[-1]) if len(first) else span[0], int(last[0]) if len(last) else span[1]


def _holds(window: Sequence[Piece], gold: Gold) -> bool:
    turn, first, last = gold
    return any(p.turn == turn and (first is None or last is None or p.start <= first <= last < p.end) for p in window)


def _touches(window: Sequence[Piece], gold: Gold) -> bool:
    turn, first, last = gold
    return any(
        p.turn == turn and (first is None or last is None or (p.start <= last and first < p.end)) for p in window
    )


def _margin(window: Sequence[Piece], turn: int) -> int:
    """Tokens between the turn and the nearer end of the window."""
    before = sum(piece.end - piece.start for piece in window if piece.turn < turn)
    return min(before, sum(piece.end - piece.start for piece in window if piece.turn > turn))


def _most_alike(query: Query, windows: Sequence[Sequence[Piece]], rng: random.Random) -> int:
    """One of the three windows that share the most, and the rarest, tokens with the question."""
    texts, asked = query.dialogue.texts, np.unique(query.head["input_ids"])
    shared = np.array([np.isin(asked, np.concatenate([texts[t].ids[a:b] for t, a, b in window])) for window in windows])
    likeness = shared @ np.log((len(windows) + 1) / (shared.sum(0) + 1))
    return int(rng.choice(np.argsort(-likeness, kind="stable")[:3].tolist()))
