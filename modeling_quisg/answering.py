"""Run the model over any number of requests about texts of any length, in bounded memory."""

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

    def in_rounds(query: Any, rounds: Sequence[Windows], enough: float) -> Reading:
        reading = Reading([])
        for windows in rounds:
            reading = merge(config, reading, run([_Job(query, windows)])[0])
            if confidence(config, reading) > enough:
                break
        return reading

    source = tokenised = None
    pending: list[_Job] = []
    for request in requests:
        if request.source is not source:
            source, tokenised = request.source, model.prepared.get(preprocessor, request.source)
        query = preprocessor.query(request.question, tokenised)
        rounds, enough = _rounds(preprocessor, query, options)
        job = _Job(query, rounds[0] if rounds else [])
        if len(rounds) > 1 or sum(len(other.windows) for other in (*pending, job)) > config.max_windows:
            yield from run(pending)
            pending = []
        if len(rounds) > 1:
            yield in_rounds(query, rounds, enough)
            continue
        pending.append(job)
        if len(pending) == options.batch_size:
            yield from run(pending)
            pending = []
    yield from run(pending)


def _rounds(preprocessor: Any, query: Any, options: ReadOptions) -> tuple[list[Windows], float]:
    """The groups of windows to read in turn, and the confidence at which the rest can be left."""
    config = preprocessor.config
    if config.search_rounds and not options.read_all and query.source.length > config.search_from_tokens:
        windows, order = preprocessor.search(query, options.max_answer_len)
        cuts = pairwise(accumulate(config.search_rounds, initial=0))
        return [[windows[i] for i in sorted(order[a:b])] for a, b in cuts if a < len(order)], config.search_confidence
    windows = preprocessor.windows(query, max_answer_len=options.max_answer_len)
    return [windows[start : start + config.max_windows] for start in range(0, len(windows), config.max_windows)], 1.0
