"""Run the model over any number of requests about texts of any length, in bounded memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch

from .arguments import Request
from .decoding import Reading, confidence, merge
from .windows import Windows


class ReadOptions(NamedTuple):
    """The pipeline's options that bear on how a text is read; the others bear on its results."""

    batch_size: int = 4
    max_answer_len: int | None = None
    read_all: bool = False

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
        own = cls(**{name: value for name, value in options.items() if name in cls._fields})
        return own, {name: value for name, value in options.items() if name not in cls._fields}


class _Job(NamedTuple):
    query: Any
    windows: Windows  # those to read together


class _Plan(NamedTuple):
    rounds: list[Windows]  # the groups of windows to read in turn
    enough: float = 1.0  # the confidence at which the rest can be left
    discount: float = 0.0


def read(model: Any, preprocessor: Any, requests: Iterable[Request], options: ReadOptions) -> Iterator[Reading]:
    """Yield a reading for each request, in order. Short texts are read in batches, and a long one in rounds."""
    config = preprocessor.config

    def run(jobs: Sequence[_Job]) -> list[Reading]:
        features = [[preprocessor.features(job.query, window) for window in job.windows] for job in jobs]
        if not any(features):
            return [Reading([]) for _ in jobs]
        inputs = preprocessor.collate(features)
        on_device = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        with torch.inference_mode():
            output = model(**on_device, max_answer_len=options.max_answer_len)
        arrays = {name: tensor.cpu().numpy() for name, tensor in {**inputs, **output}.items()}
        rows = (arrays["question_ids"] == index for index in range(len(jobs)))
        return [
            preprocessor.decode(job.query, {name: x[own] for name, x in arrays.items()}) if job.windows else Reading([])
            for job, own in zip(jobs, rows, strict=True)
        ]

    def in_rounds(query: Any, plan: _Plan) -> Reading:
        reading = Reading([])
        for windows in plan.rounds:
            # The further down the search's order, the likelier that what looks like an answer is about something else.
            doubt = plan.discount * math.log1p(reading.windows / len(plan.rounds[0]))
            reading = merge(config, reading, run([_Job(query, windows)])[0].lowered(doubt))
            if confidence(config, reading) > plan.enough:
                break
        return reading

    source = tokenised = None
    pending: list[_Job] = []
    for request in requests:
        if request.source is not source:
            source, tokenised = request.source, model.prepared.get(preprocessor, request.source)
        query = preprocessor.query(request.question, tokenised)
        plan = _plan(preprocessor, query, options)
        job = _Job(query, plan.rounds[0] if plan.rounds else [])
        if len(plan.rounds) > 1 or sum(len(other.windows) for other in (*pending, job)) > config.max_windows:
            yield from run(pending)
            pending = []
        if len(plan.rounds) > 1:
            yield in_rounds(query, plan)
            continue
        pending.append(job)
        if len(pending) == options.batch_size:
            yield from run(pending)
            pending = []
    yield from run(pending)


def _plan(preprocessor: Any, query: Any, options: ReadOptions) -> _Plan:
    config = preprocessor.config
    if config.search_rounds and not options.read_all and query.source.length > config.search_from_tokens:
        windows, order = preprocessor.search(query, options.max_answer_len)
        cuts = pairwise(accumulate(config.search_rounds, initial=0))
        rounds: list[Windows] = [[windows[i] for i in sorted(order[a:b])] for a, b in cuts if a < len(order)]
        return _Plan(rounds, config.search_confidence, config.search_discount)
    windows = preprocessor.windows(query, max_answer_len=options.max_answer_len)
    return _Plan([windows[start : start + config.max_windows] for start in range(0, len(windows), config.max_windows)])
