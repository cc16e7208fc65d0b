"""The scores of answers, passages and replies, as `evaluate` metrics that need no network."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import datasets
import evaluate
import sacrebleu

from ..passages import FEW_SENTENCES
from ..phrases import cut_sentences
from ..scoring import best_match, normalise
from .examples import Example
from .grounded_formats import GroundedExample

Row = dict[str, Any]
Pairs = list[tuple[Row, Row]]
_TEXT = datasets.Value("string")
_TEXTS, _INDICES = datasets.List(_TEXT), datasets.List(datasets.Value("int64"))
_HELD_SHARE = 0.8


class _JoinedMetric(evaluate.Metric):
    """Predictions and references are joined on their `id`, and a missing prediction is an error."""

    prediction_columns: Row
    reference_columns: Row

    def _info(self) -> evaluate.MetricInfo:
        columns = {"predictions": self.prediction_columns, "references": self.reference_columns}
        features = datasets.Features({side: {"id": _TEXT, **own} for side, own in columns.items()})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: list[Row], references: list[Row]) -> dict[str, float]:
        by_id = {prediction["id"]: prediction for prediction in predictions}
        if missing := [reference["id"] for reference in references if reference["id"] not in by_id]:
            raise ValueError(f"There is no prediction for these ids: {missing[:20]}.")
        return self._score([(by_id[reference["id"]], reference) for reference in references])

    def _score(self, pairs: Pairs) -> dict[str, float]:
        raise NotImplementedError

    @classmethod
    def of(cls, rows: Iterable[tuple[str, Row, Row]]) -> dict[str, float]:
        """Score (id, prediction, reference) rows, which may hold more keys than needed. No rows give no scores."""
        predictions, references = [], []
        for id_, found, gold in rows:
            predictions.append({"id": id_, **{key: found[key] for key in cls.prediction_columns}})
            references.append({"id": id_, **gold})
        return cls(keep_in_memory=True).compute(predictions=predictions, references=references) if references else {}


def _span_scores(pairs: Pairs, key: str, **shares: Sequence[float]) -> dict[str, float]:
    matches = [best_match(found[key], gold["answers"]) for found, gold in pairs]
    shares = {
        "exact_match": [exact for exact, _ in matches],
        "f1": [f1 for _, f1 in matches],
        **shares,
        "unanswerable_recall": [not found[key] for found, gold in pairs if not gold["answers"]],
    }
    return {name: 100 * fmean(values) for name, values in shares.items() if values} | {"examples": len(pairs)}


class DialogueQAMetric(_JoinedMetric):
    """SQuAD 2.0 exact match and F1, how often the key utterances hold a gold answer, and how many there are."""

    prediction_columns = {"answer": _TEXT, "evidence": _INDICES}
    reference_columns = {"answers": _TEXTS, "turns": _INDICES}

    def _score(self, pairs: Pairs) -> dict[str, float]:
        keys = [({*found["evidence"]}, {*gold["turns"]}) for found, gold in pairs if gold["answers"]]
        scores = _span_scores(pairs, "answer", key_utterance_recall=[bool(found & gold) for found, gold in keys])
        return scores | ({"key_utterances": fmean(len(found) for found, _ in keys)} if keys else {})


class GroundingMetric(_JoinedMetric):
    """Exact match, F1, EM@5, and how often at most three sentences or rows hold 80% of the gold's words."""

    prediction_columns = {"grounding": _TEXT, "candidates": _TEXTS}
    reference_columns = {"answers": _TEXTS}

    def _score(self, pairs: Pairs) -> dict[str, float]:
        grounded = [(found, gold["answers"]) for found, gold in pairs if gold["answers"]]
        at_5 = [
            max(best_match(c, gold)[0] for c in found["candidates"][:5])
            for found, gold in grounded
            if found["candidates"]
        ]
        held = [holds(found["grounding"], gold[0]) for found, gold in grounded]
        return _span_scores(pairs, "grounding", exact_match_at_5=at_5, holds_answer=held)


def holds(passage: str, gold: str) -> bool:
    found, wanted = (Counter(normalise(text).split()) for text in (passage, gold))
    short = len(cut_sentences(passage)) <= FEW_SENTENCES
    return short and (found & wanted).total() >= _HELD_SHARE * wanted.total()


class ReplyMetric(_JoinedMetric):
    """Corpus SacreBLEU of the replies, and of quoting their passages instead, which a generator has to beat."""

    prediction_columns = {"answer": _TEXT, "grounding": _TEXT}
    reference_columns = {"reply": _TEXT}

    def _score(self, pairs: Pairs) -> dict[str, float]:
        references = [[gold["reply"] for _, gold in pairs]]
        return {
            name: sacrebleu.BLEU(force=True).corpus_score([found[key] for found, _ in pairs], references).score
            for name, key in (("bleu", "answer"), ("bleu_of_quoting", "grounding"))
        }


def score_questions(examples: Sequence[Example], results: Sequence[Row]) -> dict[str, float]:
    return DialogueQAMetric.of(
        (example.id, result, {"answers": example.golds, "turns": [answer.turn for answer in example.answers]})
        for example, result in zip(examples, results, strict=True)
        if example.answers is not None
    )


def score_groundings(examples: Sequence[GroundedExample], results: Sequence[Row]) -> dict[str, float]:
    pairs = zip(examples, results, strict=True)
    return GroundingMetric.of((e.id, {"candidates": [], **r}, {"answers": e.golds}) for e, r in pairs if e.labelled)


def score_replies(examples: Sequence[GroundedExample], results: Sequence[Row]) -> dict[str, float]:
    """Turns that the document does not cover have no reply to compare with."""
    return ReplyMetric.of((e.id, r, {"reply": e.reply}) for e, r in zip(examples, results, strict=True) if e.span)
