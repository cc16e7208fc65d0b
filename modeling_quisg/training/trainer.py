"""A `Trainer` that evaluates and predicts through the pipeline's own preprocessing and decoding."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from accelerate.utils import gather_object
from tqdm.auto import tqdm
from transformers import Trainer, TrainerCallback

from ..answering import read
from ..decoding import Reading, results
from ..features import Preprocessor
from .examples import Example
from .metrics import score_results
from .sampling import TrainingSet
from .sources import Source

Questions = tuple[Source, list[Example]]


class Predictions(NamedTuple):
    results: list[dict[str, Any]]
    metrics: dict[str, float]


class _FreshCrops(TrainerCallback):
    """Tells the training set which epoch it is, so that each draws other windows."""

    def __init__(self, training_set: TrainingSet) -> None:
        self.training_set = training_set

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.training_set.epoch = int(state.epoch or 0)


class QATrainer(Trainer):
    """`eval_dataset` is a list of (source, examples)."""

    def __init__(self, preprocessor: Preprocessor, **kwargs: Any) -> None:
        super().__init__(data_collator=preprocessor.collate, **kwargs)
        self.preprocessor = preprocessor
        if isinstance(self.train_dataset, TrainingSet):
            self.add_callback(_FreshCrops(self.train_dataset))

    def read(self, questions: Questions) -> list[Reading]:
        """Read each question once, each process taking a stretch of them, and give every process all readings."""
        source, examples = questions
        rank, world = self.args.process_index, self.args.world_size
        share = examples[rank * len(examples) // world : (rank + 1) * len(examples) // world]
        pairs = ((example.question, example.turns) for example in share)
        readings = read(self.model.eval(), self.preprocessor, pairs, self.args.per_device_eval_batch_size)
        quiet = self.args.disable_tqdm or rank > 0
        local = [replace(r, turns=()) for r in tqdm(readings, source.name, len(share), leave=False, disable=quiet)]
        return [replace(r, turns=example.turns) for r, example in zip(gather_object(local), examples, strict=True)]

    def predict(self, test_dataset: Questions, ignore_keys: Any = None, metric_key_prefix: str = "test") -> Predictions:
        """The result for each question, with its id, and the metrics of those that have labels."""
        source, examples = test_dataset
        started = time.perf_counter()
        found = [
            {"id": example.id, **results(self.preprocessor.config, reading, 1, not source.force_answers)[0]}
            for example, reading in zip(examples, self.read(test_dataset), strict=True)
        ]
        speed = len(examples) / (time.perf_counter() - started)
        metrics = {**score_results(examples, found), "questions_per_second": speed}
        return Predictions(found, {f"{metric_key_prefix}_{source.name}_{name}": x for name, x in metrics.items()})

    def evaluate(
        self, eval_dataset: Sequence[Questions] | None = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Metrics named `eval_<source>_<metric>`."""
        metrics: dict[str, float] = {}
        for questions in eval_dataset or self.eval_dataset:
            metrics |= self.predict(questions, metric_key_prefix=metric_key_prefix).metrics
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
