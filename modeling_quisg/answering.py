"""Run the model over any number of questions about dialogues of any length, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .decoding import Reading, decode
from .dialogue import Turn
from .features import Preprocessor, Query, TokenisedDialogue
from .windows import Piece

DEFAULT_BATCH_SIZE = 4


class _Job(NamedTuple):
    query: Query
    windows: list[list[Piece]]  # those to read together
    total_windows: int


def read(
    model: Any,
    preprocessor: Preprocessor,
    questions: Iterable[tuple[str, Sequence[Turn]]],
    batch_size: int = DEFAULT_BATCH_SIZE,
    max_answer_len: int | None = None,
) -> Iterator[Reading]:
    """Yield a reading for each (question, turns), in order. A run of questions on one dialogue tokenises it once."""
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

    def shortlist(query: Query, windows: list[list[Piece]]) -> list[list[Piece]]:
        """Read every window, a group at a time, and return the most promising to be read again together."""
        groups = (_Job(query, windows[start : start + limit], 0) for start in range(0, len(windows), limit))
        promise = np.concatenate([run([group])[0]["answer_logits"] for group in groups])
        return [windows[index] for index in sorted(np.argsort(-promise, kind="stable")[: max(limit // 4, 1)])]

    def finish(jobs: list[_Job]) -> Iterator[Reading]:
        for job, arrays in zip(jobs, run(jobs), strict=True):
            turns = job.query.dialogue.turns
            yield decode(preprocessor.config, turns, arrays, job.total_windows) if job.windows else Reading(turns)

    dialogue: TokenisedDialogue | None = None
    pending: list[_Job] = []
    for question, turns in questions:
        if dialogue is None or (dialogue.turns is not turns and dialogue.turns != turns):
            dialogue = preprocessor.tokenise(turns)
        query = preprocessor.query(question, dialogue)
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
