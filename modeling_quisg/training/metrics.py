"""EM, F1 and key-utterance recall as an `evaluate` metric that needs no network."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import datasets
import evaluate

from ..scoring import best_match
from .examples import Example


class DialogueQAMetric(evaluate.Metric):
    """Scores predictions `{id, answer, evidence}` against references `{id, answers, turns}`, joined on the id."""

    def _info(self) -> evaluate.MetricInfo:
        text, indices = datasets.Value("string"), datasets.List(datasets.Value("int64"))
        return evaluate.MetricInfo(
            description="SQuAD 2.0 exact match and F1, and how often the key utterances hold a gold answer.",
            citation="",
            features=datasets.Features(
                predictions={"id": text, "answer": text, "evidence": indices},
                references={"id": text, "answers": datasets.List(text), "turns": indices},
            ),
        )

    def _compute(self, predictions: list[dict[str, Any]], references: list[dict[str, Any]]) -> dict[str, float]:
        by_id = {prediction["id"]: prediction for prediction in predictions}
        if missing := [reference["id"] for reference in references if reference["id"] not in by_id]:
            raise ValueError(f"There is no prediction for these ids: {missing[:20]}.")
        pairs = [(by_id[reference["id"]], reference) for reference in references]
        matches = [best_match(found["answer"], gold["answers"]) for found, gold in pairs]
        answerable = [(found, gold) for found, gold in pairs if gold["answers"]]
        shares: dict[str, Sequence[float]] = {
            "exact_match": [exact for exact, _ in matches],
            "f1": [f1 for _, f1 in matches],
            "key_utterance_recall": [bool({*found["evidence"]} & {*gold["turns"]}) for found, gold in answerable],
            "unanswerable_recall": [not found["answer"] for found, gold in pairs if not gold["answers"]],
        }
        scores = {name: 100 * fmean(values) for name, values in shares.items() if values}
        if answerable:
            scores["key_utterances"] = fmean(len(found["evidence"]) for found, _ in answerable)
        return {**scores, "questions": len(pairs)}


def score_results(examples: Sequence[Example], results: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The metrics of the labelled examples; none if there are none."""
    labelled = [(e.id, e.answers, result) for e, result in zip(examples, results, strict=True) if e.answers is not None]
    if not labelled:
        return {}
    return DialogueQAMetric(keep_in_memory=True).compute(
        predictions=[{"id": id_, "answer": r["answer"], "evidence": r["evidence"]} for id_, _, r in labelled],
        references=[
            {"id": id_, "answers": [a.text for a in answers], "turns": [a.turn for a in answers]}
            for id_, answers, _ in labelled
        ],
    )
