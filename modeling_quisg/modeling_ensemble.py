"""Bayesian model averaging over span selectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast
from transformers.utils import ModelOutput

from .answering import ReadOptions
from .arguments import Request, parse_call
from .checkpoints import CheckpointModel
from .configuration_ensemble import EnsembleConfig
from .configuration_selector import BiaffineConfig
from .decoding import Reading, rank, results_for
from .modeling_selector import BiaffineForSpanSelection
from .passages import with_passages

_TOKENIZER_FILE = "member_{}_tokenizer.json"
_AVERAGED = ("overlap_weight", "passage_temperature", "no_answer_threshold", "answerable_weights", "score_weights")


@dataclass
class ResultsOutput(ModelOutput):
    """`results` holds, for each input, a list of up to `top_k` results with the pipeline's keys."""

    results: list[list[dict[str, Any]]] | None = None


class CompositeModel(CheckpointModel):
    """A model whose parts each tokenise for themselves, so that `forward` takes text."""

    forms = ("document",)

    def prepare_inputs(self, tokenizer: PreTrainedTokenizerBase, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The inputs of `forward`, from the inputs that the pipeline takes."""
        return {"tokenizer": tokenizer, "requests": list(parse_call(*args, **kwargs).requests)}


class EnsembleForSpanSelection(CompositeModel):
    """p(span) = sum over members of p(member) · p(span | member), where p(member) is its share of the dev F1s.

    Members may have different tokenizers. The ensemble keeps them, and saves them in its folder.
    """

    config_class = EnsembleConfig
    config: EnsembleConfig

    def __init__(self, config: EnsembleConfig, members: Sequence[BiaffineForSpanSelection] | None = None) -> None:
        super().__init__(config)
        built = (BiaffineForSpanSelection(BiaffineConfig(**member)) for member in config.members_config or ())
        self.members: Any = nn.ModuleList(members or built)
        self.tokenizers: list[PreTrainedTokenizerBase] = []
        self.post_init()

    @classmethod
    def from_members(
        cls, members: Sequence[tuple[BiaffineForSpanSelection, PreTrainedTokenizerBase]], f1: Sequence[float]
    ) -> Self:
        """An ensemble of (selector, its tokenizer) pairs, with each one's F1 on dev data."""
        if not members or len(f1) != len(members) or min(f1) <= 0:
            raise ValueError(f"Pass a dev F1 above 0 for each member; got {len(members)} members and f1={list(f1)}.")
        configs = [model.config for model, _ in members]
        ranking = {
            name: np.average([getattr(config, name) for config in configs], axis=0, weights=f1).tolist()
            for name in _AVERAGED
        }
        ranking["sentence_cost"] = configs[np.argmax(f1)].sentence_cost
        config = EnsembleConfig(members_config=[c.to_dict() for c in configs], member_f1=[*map(float, f1)], **ranking)
        ensemble = cls(config, [model for model, _ in members])
        ensemble.tokenizers = [tokenizer for _, tokenizer in members]
        return ensemble.eval()

    def set_base_dtype(self, dtype: torch.dtype | None = None) -> Self:
        for member in self.members:
            member.set_base_dtype(dtype)
        return self

    def read(
        self,
        tokenizer: PreTrainedTokenizerBase | None,
        requests: Iterable[Request],
        options: ReadOptions = ReadOptions(),
    ) -> Iterator[Reading]:
        """From the union of the members' n-best lists. They use their own tokenizers, not `tokenizer`."""
        prior = np.array(self.config.member_f1, float)
        prior /= prior.sum()
        streams = zip(self.members, self.tokenizers, tee(requests, len(self.members)), strict=True)
        for readings in zip(*(m.read_spans(own, copy, options) for m, own, copy in streams), strict=True):
            weighted = [
                candidate._replace(probability=float(weight * candidate.probability))
                for weight, reading in zip(prior, readings, strict=True)
                for candidate in reading.candidates
            ]
            averaged = replace(
                readings[0],
                candidates=rank(weighted, self.config.overlap_weight),
                best_window=tuple((prior @ np.array([reading.best_window for reading in readings])).tolist()),
                windows=float(np.prod(np.array([reading.windows for reading in readings]) ** prior)),
            )
            yield with_passages(self.config, averaged, options)

    def forward(self, tokenizer: PreTrainedTokenizerBase, requests: Sequence[Request], **options: Any) -> ResultsOutput:
        """`options` are the pipeline's `top_k`, `handle_impossible_answer` and `no_answer_threshold`."""
        return ResultsOutput(
            results=[results_for("document", self.config, r, **options) for r in self.read(tokenizer, requests)]
        )

    def write_tokenizers(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for number, tokenizer in enumerate(self.tokenizers):
            tokenizer.backend_tokenizer.save(str(folder / _TOKENIZER_FILE.format(number)), pretty=False)

    def finish_loading(self, find_file: Callable[[str], str], dtype: torch.dtype) -> None:
        """Read the members' tokenizers, and hand them the dtype, which does not reach configs held in a list."""
        self.set_base_dtype(dtype)
        files = (find_file(_TOKENIZER_FILE.format(number)) for number in range(len(self.members)))
        self.tokenizers = [PreTrainedTokenizerFast(tokenizer_file=file) for file in files]

    def _write(self, folder: Path, **kwargs: Any) -> None:
        self.write_tokenizers(folder)
        super()._write(folder, **kwargs)

    def _after_loading(self, options: dict[str, Any]) -> None:
        self.finish_loading(self._file, self.config.dtype)
