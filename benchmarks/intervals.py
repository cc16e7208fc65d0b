"""Scores with 95% bootstrap intervals. Examples about one text are alike, so whole texts are resampled."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sacrebleu import BLEU

from modeling_quisg.scoring import best_match

_RESAMPLES = 1000


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"


class Scores(NamedTuple):
    """`counts` has a row for each example, and `score` turns a sum of rows into a score."""

    texts: np.ndarray  # the number of each example's text
    counts: np.ndarray
    score: Callable[[np.ndarray], float]

    def where(self, wanted: Sequence[bool]) -> Scores:
        return self._replace(counts=self.counts * np.array(wanted)[:, None])

    def interval(self, against: Scores | None = None) -> Interval:
        """Of the score, or of its difference from another on the same examples."""
        scores = self._resampled() - (against._resampled() if against else 0)
        return Interval(scores[0], *np.nanpercentile(scores[1:], [2.5, 97.5]))

    def _resampled(self) -> np.ndarray:
        """The score of all examples, and then that of each resample."""
        size = self.texts.max() + 1
        draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
        weights = np.vstack([np.ones(size, int), draws])[:, self.texts]
        return np.array([self.score(total) for total in weights @ self.counts])


def _texts(examples: Sequence[Any]) -> np.ndarray:
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(id(example.request.source), len(numbers)) for example in examples])


def span_scores(examples: Sequence[Any], answers: Sequence[str]) -> list[Scores]:
    """Exact match and F1."""
    matches = np.array([best_match(answer, e.golds) for answer, e in zip(answers, examples, strict=True)], float)
    columns = (np.column_stack([own, np.ones(len(own))]) for own in matches.T)
    return [Scores(_texts(examples), own, lambda x: 100 * x[0] / x[1] if x[1] else np.nan) for own in columns]


def bleu_scores(examples: Sequence[Any], replies: Sequence[str]) -> Scores:
    """Corpus SacreBLEU over the turns that the document covers."""
    metric = BLEU()
    each = [metric.corpus_score([reply], [[e.reply or ""]]) for reply, e in zip(replies, examples, strict=True)]
    counts = np.array([[*own.counts, *own.totals, own.sys_len, own.ref_len] for own in each])

    def score(total: np.ndarray) -> float:
        return BLEU.compute_bleu(total[:4].tolist(), total[4:8].tolist(), total[8], total[9], "exp").score

    return Scores(_texts(examples), counts, score).where([bool(example.span) for example in examples])
