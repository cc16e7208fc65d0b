"""Fit, on dev data, how the model's signals become probabilities."""

from collections.abc import Sequence

import torch

from ..configuration_extractive import RankingConfig
from ..decoding import Reading, score_signals
from ..saving import staged
from ..scoring import best_match
from .examples import Example
from .grounded_formats import GroundedExample
from .metrics import holds

_LENGTH = 2  # the place of log(windows) among a reading's signals
RIGHT_F1 = 0.5  # an answer counts as right from this F1, and a passage also if it holds the gold one


def calibrate(
    config: RankingConfig, sets: Sequence[tuple[Sequence[Example | GroundedExample], Sequence[Reading]]]
) -> None:
    """Set the config's `answerable_weights` and `score_weights`. Each set counts equally, whatever its size."""
    answerable, right = [], []
    for examples, readings in sets:
        weight = 1 / len(examples) / len(sets)
        for example, reading in zip(examples, readings, strict=True):
            if reading.candidates and example.golds is not None:
                best = reading.candidates[0]
                answerable.append((reading.signals, bool(example.golds), weight))
                if example.golds:
                    f1 = best_match(best.text, example.golds)[1]
                    held = isinstance(example, GroundedExample) and holds(best.text, example.golds[0])
                    right.append((score_signals(best), held or f1 >= RIGHT_F1, weight))
    weights = _logistic_fit(answerable, config.answerable_weights)
    if weights[_LENGTH] > 0:
        # More windows give more false leads, never a better one. A positive weight only says that the longer texts
        # came from a set without unanswerable questions, and would make the model abstain on short ones.
        def blank(values: Sequence[float]) -> list[float]:
            return [0.0 if place == _LENGTH else value for place, value in enumerate(values)]

        weights = _logistic_fit(
            [(blank(own), label, share) for own, label, share in answerable], blank(config.answerable_weights)
        )
    config.answerable_weights = weights
    config.score_weights = _logistic_fit(right, config.score_weights)


def save_weights_of_score(config: RankingConfig, folder: str) -> None:
    """Put the fitted weights into a saved config, and nothing else: the live one may have been cast since."""
    saved = type(config).from_pretrained(folder)
    saved.answerable_weights, saved.score_weights = config.answerable_weights, config.score_weights
    with staged(folder) as staging:
        saved.to_json_file(staging / "config.json")


def _logistic_fit(rows: Sequence[tuple[Sequence[float], bool, float]], prior: Sequence[float]) -> list[float]:
    """Weighted logistic regression, pulled towards `prior` as by one example. One class alone leaves the prior."""
    if len({label for _, label, _ in rows}) < 2:
        return list(prior)
    signals, labels, shares = (torch.tensor(column, dtype=torch.float64) for column in zip(*rows, strict=True))
    start = torch.tensor(prior, dtype=torch.float64)
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = torch.nn.functional.binary_cross_entropy_with_logits(signals @ weights, labels, shares, reduction="sum")
        value = value + (weights - start).square().sum() / (2 * len(rows))
        value.backward()
        return value

    optimiser.step(loss)
    return [round(weight, 4) for weight in weights.tolist()]
