"""A `Trainer` that evaluates and predicts through the pipeline's own preprocessing and decoding."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from accelerate.utils import gather_object
from tqdm.auto import tqdm
from transformers import ProgressCallback, Trainer, TrainerCallback

from ..answering import ReadOptions
from ..decoding import Reading, results_for
from .metrics import score_groundings, score_questions
from .mixing import MixedSet
from .sources import ExampleSet

Results = list[dict[str, Any]]
_ALTERNATIVES = 5  # for EM@5


class Predictions(NamedTuple):
    results: Results
    metrics: dict[str, float]


class _FreshCrops(TrainerCallback):
    """Tells the training set which epoch it is, so that each draws other windows."""

    def __init__(self, training_set: MixedSet) -> None:
        self.training_set = training_set

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.training_set.epoch.fill_(int(state.epoch or 0))


class _Progress(ProgressCallback):
    """The stock bar counts the steps before a resume as done just now, and so understates the time left."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.current_step = state.global_step
        if state.is_world_process_zero:
            self.training_bar = tqdm(
                total=state.max_steps, initial=state.global_step, dynamic_ncols=True, smoothing=0.02
            )


class SetTrainer(Trainer):
    """`eval_dataset` is a list of `ExampleSet`s. Subclasses say how to get and score a set's results."""

    control: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"eval_dataset": [], **kwargs})
        if self.pop_callback(ProgressCallback):
            self.add_callback(_Progress())
        if isinstance(self.train_dataset, MixedSet):
            self.add_callback(_FreshCrops(self.train_dataset))

    def own_share(self, examples: Sequence[Any]) -> Sequence[Any]:
        """This process's stretch. Nothing is padded, so each example is in exactly one."""
        rank, world = self.args.process_index, self.args.world_size
        return examples[rank * len(examples) // world : (rank + 1) * len(examples) // world]

    def gather(self, outputs: Iterable[Any], examples: ExampleSet) -> list[Any]:
        """Work through this process's outputs, and give every process those of all."""
        self.model.eval()
        quiet = self.args.disable_tqdm or self.args.process_index > 0
        name, count = examples.source.name, len(self.own_share(examples.examples))
        with self.accelerator.autocast() if self.is_in_train else nullcontext():
            return gather_object(list(tqdm(outputs, name, count, leave=False, disable=quiet)))

    def results_and_metrics(self, examples: ExampleSet) -> Predictions:
        raise NotImplementedError

    def predict(
        self, test_dataset: ExampleSet, ignore_keys: Any = None, metric_key_prefix: str = "test"
    ) -> Predictions:
        """The result for each example, with its id, and the metrics of those that have labels."""
        source, examples = test_dataset
        found, metrics = self.results_and_metrics(test_dataset)
        return Predictions(
            [{"id": example.id, **result} for example, result in zip(examples, found, strict=True)],
            {f"{metric_key_prefix}_{source.name}_{name}": value for name, value in metrics.items()},
        )

    def evaluate(
        self, eval_dataset: Sequence[ExampleSet] | None = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Metrics named `eval_<source>_<metric>`."""
        metrics: dict[str, float] = {}
        for examples in eval_dataset or self.eval_dataset:
            metrics |= self.predict(examples, metric_key_prefix=metric_key_prefix).metrics
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics


class SpanTrainer(SetTrainer):
    """For QuISG, the selector and the ensemble."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._kept: dict[int, Sequence[Reading]] = {}

    def read(self, examples: ExampleSet) -> list[Reading]:
        """The reading of each example. They are kept, so that predicting the set afterwards costs nothing."""
        readings = self.gather((reading for _, reading in self._own_readings(examples)), examples)
        self._kept[id(examples)] = self.own_share(readings)
        return readings

    def results_and_metrics(self, examples: ExampleSet) -> Predictions:
        abstain = not examples.source.force_answers
        grounded = "document" in self.model.forms

        def result(example: Any, reading: Reading) -> dict[str, Any]:
            best = results_for(example.request.form, self.model.config, reading, handle_impossible_answer=abstain)[0]
            return best | {"candidates": [c.text for c in reading.candidates[:_ALTERNATIVES]]} if grounded else best

        found = self.gather((result(*pair) for pair in self._own_readings(examples)), examples)
        return Predictions(found, (score_groundings if grounded else score_questions)(examples.examples, found))

    def _own_readings(self, examples: ExampleSet) -> Iterator[tuple[Any, Reading]]:
        share = self.own_share(examples.examples)
        if id(examples) in self._kept:
            return zip(share, self._kept[id(examples)], strict=True)
        requests = (example.request for example in share)
        options = ReadOptions(self.args.per_device_eval_batch_size)
        return zip(share, self.model.read(self.processing_class, requests, options), strict=True)
