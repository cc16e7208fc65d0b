"""The cascade of Daheim et al. (2021): select a passage, then write the agent's next turn from it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerBase

from .answering import ReadOptions
from .arguments import Request
from .configuration_cascade import CascadeConfig
from .decoding import results_for
from .faithfulness import choose_reply, row_in_words, without_stray_verdict
from .generation import generate
from .modeling_ensemble import CompositeModel, EnsembleForSpanSelection, ResultsOutput
from .precision import fitting_dtype
from .prompts import Grounded, Prompter, likeliest_spans


class CascadeForResponseGeneration(CompositeModel):
    """A selector (held as an ensemble of one or more) and a sequence-to-sequence generator.

    The tokenizer that goes with this model is the generator's.
    """

    config_class = CascadeConfig
    config: CascadeConfig

    def __init__(
        self,
        config: CascadeConfig,
        selector: EnsembleForSpanSelection | None = None,
        generator: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        self.selector = selector or EnsembleForSpanSelection(config.selector_config)
        self.generator = generator or AutoModelForSeq2SeqLM.from_config(config.generator_config)
        self.post_init()

    @classmethod
    def from_parts(
        cls,
        selector: Any,
        selector_tokenizer: PreTrainedTokenizerBase | None,
        generator: PreTrainedModel,
        options: dict[str, Any] | None = None,
    ) -> Self:
        """Join a selector and its tokenizer, or an ensemble, to a generator. `options` go to `CascadeConfig`."""
        if selector.config.model_type != EnsembleForSpanSelection.config_class.model_type:
            selector = EnsembleForSpanSelection.from_members([(selector, selector_tokenizer)], f1=[1])
        config = CascadeConfig(
            selector_config=selector.config,
            generator_config=generator.config,
            attn_implementation=generator.config._attn_implementation,
            **(options or {}),
        )
        return cls(config, selector, generator).eval()

    def set_base_dtype(self, dtype: torch.dtype | None = None) -> Self:
        self.selector.set_base_dtype(dtype)
        self.generator.to(dtype or fitting_dtype(self.device))
        if dtype is None and self.device.type == "cpu":  # the fused kernel is slow for one token at a time
            self.generator.set_attn_implementation("eager")
        return self

    def write(self, tokenizer: PreTrainedTokenizerBase, turns: Sequence[Grounded]) -> list[str]:
        """The reply for each turn, from the spans given."""
        prompter, checked = Prompter(tokenizer, self.config), self.config.check_replies
        replies = [row_in_words(turn.document.text, turn.spans[0][0]) if checked else "" for turn in turns]
        left = {place: turn for place, turn in enumerate(turns) if not replies[place]}
        written = generate(self.generator, prompter, [*left.values()]) if left else []
        for (place, turn), beams in zip(left.items(), written, strict=True):
            texts = [tokenizer.decode(ids, skip_special_tokens=True).strip() for ids in beams]
            if checked:
                texts = [without_stray_verdict(text, turn.history[-1].text) for text in texts]
                replies[place] = choose_reply(texts, turn.passage, prompter.source_texts(turn), turn.document.text)
            else:
                replies[place] = texts[0] if texts else turn.passage
        return replies

    def reply(
        self,
        tokenizer: PreTrainedTokenizerBase,
        requests: Iterable[Request],
        **options: Any,
    ) -> Iterator[list[dict[str, Any]]]:
        """For each request, a result for each of the best passages, without repeating a reply."""
        how, ranking = ReadOptions.split(options)
        batch_size, (requests, copies) = how.batch_size, tee(requests)
        pairs = zip(self.selector.read(None, copies, how), requests, strict=True)
        while batch := list(islice(pairs, batch_size)):
            found = [results_for("document", self.selector.config, reading, **ranking) for reading, _ in batch]
            jobs = []
            for (reading, request), results in zip(batch, found, strict=True):
                for place, result in enumerate(result for result in results if result["grounding"]):
                    candidates = reading.candidates[place : place + (1 if place else self.config.marginalise_over)]
                    jobs.append((result, Grounded(request.question, request.source, likeliest_spans(candidates))))
            for start in range(0, len(jobs), batch_size):
                results, turns = zip(*jobs[start : start + batch_size], strict=True)
                for result, text in zip(results, self.write(tokenizer, turns), strict=True):
                    result["answer"] = text
            for results in found:
                answers = [result["answer"] for result in results]
                yield [result for place, result in enumerate(results) if answers.index(result["answer"]) == place]

    def forward(self, tokenizer: PreTrainedTokenizerBase, requests: Sequence[Request], **options: Any) -> ResultsOutput:
        """`options` are the pipeline's."""
        return ResultsOutput(results=list(self.reply(tokenizer, requests, **options)))

    def _write(self, folder: Path, **kwargs: Any) -> None:
        self.selector.write_tokenizers(folder)
        super()._write(folder, **kwargs)

    def _after_loading(self, options: dict[str, Any]) -> None:
        self.selector.finish_loading(self._file, self.generator.dtype)
