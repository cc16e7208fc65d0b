"""QuISG's training items: each question with a window that holds its answer, and some that do not."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..configuration_extractive import TURN_TOKENS
from ..dialogue import Turn
from ..features import Preprocessor, Query, TokenisedDialogue
from ..tokens import SENTENCE_MARKS
from ..windows import Piece
from .examples import Answer, Example
from .mixing import MixedSet, add_others, check_crops, crop, most_central
from .sources import ExampleSet, Source

# A gold answer as (turn, first token, last token); the tokens are `None` for the turn's speaker.
Gold = tuple[int, int | None, int | None]


class QuestionSet(MixedSet):
    def __init__(
        self,
        sets: Sequence[ExampleSet],
        preprocessor: Preprocessor,
        seed: int,
        casual_share: float = 0.0,
        context_share: float = 0.0,
    ) -> None:
        super().__init__(sets, seed)
        check_crops(sets, preprocessor.config.overlap_for(None) + TURN_TOKENS)
        self.preprocessor, self.casual_share, self.context_share = preprocessor, casual_share, context_share
        self._tokenised: dict[int, TokenisedDialogue] = {}

    def draw(self, source: Source, example: Example, rng: random.Random) -> list[dict[str, np.ndarray]]:
        whole = example
        if rng.random() < source.excerpts:
            example = as_excerpt(example, rng)
        if rng.random() < self.context_share:
            example = as_context(example)
        if example is not whole:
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
        windows = crop(lambda size: self.preprocessor.windows(query, size), source, rng)
        holding = [window for window in windows if any(_holds(window, gold) for gold in golds)]
        others = [window for window in windows if not any(_touches(window, gold) for gold in golds)]
        chosen = []
        if holding:
            gold = rng.choice([gold for gold in golds if any(_holds(window, gold) for window in holding)])
            chosen.append(most_central([window for window in holding if _holds(window, gold)], gold[0]))
        return add_others(self.preprocessor, query, chosen, others if others or chosen else windows, source, rng)

    def _labelled(self, query: Query, window: list[Piece], golds: list[Gold]) -> dict[str, np.ndarray]:
        features = self.preprocessor.features(query, window)
        spans = set()
        for turn, first, last in (gold for gold in golds if _holds(window, gold)):
            begin = int(np.argmax(features["turn_ids"] == turn))
            name = len(query.source.names[query.source.turns[turn].speaker])
            if first is None or last is None:
                spans.add((begin, begin + name - 2))
            else:
                shift = begin + name - next(piece.start for piece in window if piece.turn == turn)
                spans.add((first + shift, last + shift))
        return {**features, "gold_spans": np.array(sorted(spans) or [(-1, -1)], np.int64)}


def as_excerpt(example: Example, rng: random.Random) -> Example:
    """Only an answer's turn, or any turn if there is none, with up to two more on each side."""
    spoken = [number for number, turn in enumerate(example.turns) if turn.text.strip()]
    middle = rng.choice([own.turn for own in example.answers or ()] or spoken or [0])
    start, end = max(middle - rng.randint(0, 2), 0), middle + rng.randint(0, 2) + 1
    answers = [own._replace(turn=own.turn - start) for own in example.answers or () if start <= own.turn < end]
    return replace(example, turns=example.turns[start:end], answers=answers)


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
