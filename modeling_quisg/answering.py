"""Run the model over any number of requests about texts of any length, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .arguments import Request
from .decoding import Reading
from .windows import Piece

DEFAULT_BATCH_SIZE = 4


class _Job(NamedTuple):
    query: Any
    windows: list[list[Piece]]  # those to read together
    total_windows: int


def read(
    model: Any, preprocessor: Any, requests: Iterable[Request], batch_size: int, max_answer_len: int | None
) -> Iterator[Reading]:
    """Yield a reading for each request, in order. A run of requests on one text tokenises it once."""
    limit = preprocessor.config.max_windows

    def run(jobs: Sequence[_Job]) -> list[dict[str, np.ndarray]]:
        features = [[preprocessor.features(job.query, window) for window in job.windows] for job in jobs]
        if not any(features):
            return [{} for _ in jobs]
        inputs = preprocessor.collate(features)
        with torch.inference_mode():
            output = model(**{name: x.to(model.device) for name, x in inputs.items()}, max_answer_len=max_answer_len)
        arrays = {name: tensor.cpu().numpy() for name, tensor in {**inputs, **output}.items()}
        return [{name: x[arrays["question_ids"] == index] for name, x in arrays.items()} for index in range(len(jobs))]

    def shortlist(query: Any, windows: list[list[Piece]]) -> list[list[Piece]]:
        """Read every window, a group at a time, and return the most promising to be read again together."""
        groups = (_Job(query, windows[start : start + limit], 0) for start in range(0, len(windows), limit))
        promise = np.concatenate([run([group])[0]["answer_logits"] for group in groups])
        return [windows[index] for index in sorted(np.argsort(-promise, kind="stable")[: max(limit // 4, 1)])]

    def finish(jobs: list[_Job]) -> Iterator[Reading]:
        for job, arrays in zip(jobs, run(jobs), strict=True):
            yield preprocessor.decode(job.query, arrays, job.total_windows) if job.windows else Reading([])

    source = tokenised = None
    pending: list[_Job] = []
    for request in requests:
        if request.source is not source and request.source != source:
            source, tokenised = request.source, preprocessor.tokenise(request.source)
        query = preprocessor.query(request.question, tokenised)
        windows = preprocessor.windows(query, max_answer_len=max_answer_len)
        job = _Job(query, windows if len(windows) <= limit else shortlist(query, windows), len(windows))
        if sum(len(other.windows) for other in (*pending, job)) > limit:
            yield from finish(pending)
            pending = []
        pending.append(job)
        if len(pending) == batch_size:
            yield from finish(pending)
            pending = []
    yield from finish(pending)
