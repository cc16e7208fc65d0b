"""The model's output for a question to ranked, distinct answers with their probabilities."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .configuration_extractive import RankingConfig
from .dialogue import Turn
from .document import Document
from .layout import Kind
from .scoring import f1_table, normalise

_MOST_CANDIDATES = 64
_N_BEST = 20  # how many of the likeliest answers a candidate's expected F1 is taken over


class Candidate(NamedTuple):
    """An answer, its probability, and its expected score (`support`). A speaker has no `start` or `end`."""

    text: str
    turn: int
    start: int | None
    end: int | None
    probability: float
    support: float = 0.0
    copies: tuple[Candidate, ...] = ()  # if several were merged into it: those, each with its share as `probability`
    core: Candidate | None = None  # of a passage: the part of it that a reply is written from

    def at_each_place(self) -> list[Candidate]:
        """What was merged into it, so that a text which stands in two places can be told apart by its surroundings."""
        return [copy._replace(probability=copy.probability * self.probability) for copy in self.copies] or [self]


@dataclass
class Reading:
    """All that the model made of one question."""

    turns: Sequence[Turn]
    candidates: list[Candidate] = field(default_factory=list)
    evidence: list[int] = field(default_factory=list)
    best_window: tuple[float, ...] = ()  # its log odds of an answer, by its spans and by the no-answer head
    windows: float = 0  # how many were read
    mass: float = -math.inf  # the log of what the candidates' probabilities were divided by
    document: Document | None = None  # as it was prepared, if a document was read

    @property
    def signals(self) -> tuple[float, ...]:
        """What `config.answerable_weights` weigh."""
        return *self.best_window, math.log(self.windows), 1.0

    def lowered(self, by: float) -> Reading:
        """With its log odds of an answer lower by so much."""
        return replace(self, best_window=tuple(odds - by for odds in self.best_window), mass=self.mass - by)


def decode(config: RankingConfig, turns: Sequence[Turn], arrays: dict[str, np.ndarray]) -> Reading:
    """Decode one question from its rows of the model's inputs and outputs."""
    log_probs = arrays["span_log_probs"]
    order = np.argsort(-log_probs, axis=None, kind="stable")[:_MOST_CANDIDATES]
    found = []
    for row, slot in zip(*np.unravel_index(order, log_probs.shape), strict=True):
        if np.isfinite(log_probs[row, slot]):
            first, last = arrays["spans"][row, slot]
            turn, probability = int(arrays["turn_ids"][row, first]), math.exp(log_probs[row, slot])
            start, end = int(arrays["offsets"][row, first, 0]), int(arrays["offsets"][row, last, 1])
            if start < 0:
                found.append(Candidate(turns[turn].speaker or "", turn, None, None, probability))
            else:
                found.append(Candidate(turns[turn].text[start:end], turn, start, end, probability))
    odds = arrays["answer_logits"]
    best_window = float(odds.max()), -float(arrays["no_answer_logits"][odds.argmax()])
    evidence = np.unique(arrays["turn_ids"][arrays["key_mask"]]).tolist() if "key_mask" in arrays else []
    ranked = rank(found, config.overlap_weight)
    fits = _question_words_by_turn(arrays) if any(candidate.start is None for candidate in ranked) else {}
    ranked = [c._replace(turn=_telling_turn(c.turn, turns, fits)) if c.start is None else c for c in ranked]
    return Reading(turns, ranked, evidence, best_window, len(odds), float(np.logaddexp.reduce(odds)))


def merge(config: RankingConfig, *readings: Reading) -> Reading:
    """Readings of different windows as one. Each scored its spans against "no answer", so they are on one scale."""
    best = max(readings, key=lambda reading: reading.best_window)
    mass = float(np.logaddexp.reduce([reading.mass for reading in readings]))
    shares = [c._replace(probability=c.probability * math.exp(r.mass - mass)) for r in readings for c in r.candidates]
    ranked = rank(shares, config.overlap_weight)[:_MOST_CANDIDATES]
    return replace(best, candidates=ranked, windows=sum(reading.windows for reading in readings), mass=mass)


def _question_words_by_turn(arrays: dict[str, np.ndarray]) -> dict[int, float]:
    """How many of the question's words each turn has. A word that only this turn has counts 1."""
    ids, kinds = arrays["input_ids"], arrays["token_kinds"]
    asked = (kinds == Kind.WORD) & arrays["span_edges"][..., 1] & np.isin(ids, ids[kinds == Kind.QUESTION])
    shared = set(zip(arrays["turn_ids"][asked].tolist(), ids[asked].tolist(), strict=True))
    spread = Counter(token for _, token in shared)
    fits: dict[int, float] = defaultdict(float)
    for turn, token in sorted(shared):
        fits[turn] += 1 / spread[token]
    return dict(fits)


def _telling_turn(turn: int, turns: Sequence[Turn], fits: dict[int, float]) -> int:
    """The turn to show for a speaker: the model's, unless another of theirs has clearly more of the question's words.

    The public sets label a speaker answer at any of that speaker's turns, so the model learns who better than where.
    """
    theirs = {turn: 0.0} | {other: fit for other, fit in fits.items() if turns[other].speaker == turns[turn].speaker}
    best = max(theirs, key=lambda other: theirs[other])
    return best if theirs[best] - theirs[turn] >= 1 else turn


def rank(found: Sequence[Candidate], overlap_weight: float) -> list[Candidate]:
    """Merge candidates that say the same, at the likeliest one's place, and order them by expected score.

    The expected score is exact match and F1, mixed by `overlap_weight`.
    """
    alike: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(found, key=lambda candidate: -candidate.probability):
        alike[_wording(candidate.text)].append(candidate)
    merged = {key: _as_one(own) for key, own in alike.items()}
    keys = sorted(merged, key=lambda key: -merged[key].probability)
    support = np.array([merged[key].probability for key in keys])
    if overlap_weight and keys:
        texts = [normalise(key) for key in keys]
        expected_f1 = f1_table(texts, texts[:_N_BEST]) @ support[:_N_BEST]
        support = (1 - overlap_weight) * support + overlap_weight * expected_f1
    return [merged[keys[i]]._replace(support=float(support[i])) for i in np.argsort(-support, kind="stable")]


def _as_one(alike: Sequence[Candidate]) -> Candidate:
    total = sum(candidate.probability for candidate in alike)
    if len(alike) == 1 or not total:
        return alike[0]
    copies = (copy._replace(probability=copy.probability / total) for own in alike for copy in own.at_each_place())
    return alike[0]._replace(probability=total, copies=tuple(copies))


def _wording(text: str) -> str:
    """What makes two answers the same. Inner marks and signs count: "1.5" is not "15", nor "-5" "5"."""
    words = text.casefold().strip("\"'“”‘’()[] ").rstrip(".,;:!?").split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)


def score_signals(candidate: Candidate) -> tuple[float, ...]:
    """What `config.score_weights` weigh: the log odds of the candidate's support, and a constant."""
    support = min(max(candidate.support, 1e-9), 1 - 1e-4)
    return math.log(support / (1 - support)), 1.0


def _probability(weights: Sequence[float], signals: Sequence[float]) -> float:
    return 0.5 + 0.5 * math.tanh(float(np.dot(weights, signals)) / 2)


def confidence(config: RankingConfig, reading: Reading) -> float:
    """The probability that the first candidate is right."""
    return results(config, reading, handle_impossible_answer=False)[0]["score"] if reading.candidates else 0.0


def results(
    config: RankingConfig,
    reading: Reading,
    top_k: int = 1,
    handle_impossible_answer: bool = True,
    no_answer_threshold: float | None = None,
) -> list[dict[str, Any]]:
    """Up to `top_k` results, and at least one. When the model abstains, the empty answer comes first."""
    answerable = _probability(config.answerable_weights, reading.signals) if reading.candidates else 0.0
    threshold = config.no_answer_threshold if no_answer_threshold is None else no_answer_threshold
    found: list[dict[str, Any]] = []
    if not reading.candidates or (handle_impossible_answer and 1 - answerable > threshold):
        nowhere = dict.fromkeys(("turn", "speaker", "time", "utterance", "start", "end"))
        found.append({"answer": "", "score": 1 - answerable, **nowhere, "evidence": []})
    for candidate in reading.candidates[: top_k - len(found)]:
        turn = reading.turns[candidate.turn]
        found.append(
            {
                "answer": candidate.text,
                "score": answerable * _probability(config.score_weights, score_signals(candidate)),
                "turn": candidate.turn,
                "speaker": turn.speaker,
                "time": turn.time,
                "utterance": turn.text,
                "start": candidate.start,
                "end": candidate.end,
                "evidence": list(reading.evidence),
            }
        )
    return found


def results_for(form: str, config: RankingConfig, reading: Reading, **ranking: Any) -> list[dict[str, Any]]:
    """Results with the keys of that form of call. Until a generator writes a reply, the answer is the passage."""
    found = results(config, reading, **ranking)
    if form == "dialogue":
        return found
    found = [{key: result[key] for key in ("answer", "score", "start", "end")} for result in found]
    return [result | {"grounding": result["answer"]} for result in found] if form == "document" else found
