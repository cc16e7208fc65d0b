"""`pipeline("dialogue-qa")`."""

import os
from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

from transformers import Pipeline

from .answering import DEFAULT_BATCH_SIZE, read
from .arguments import INPUT_KEYS, Call, Request, check_options, parse_call
from .decoding import Reading, results
from .features import Preprocessor

_CONTEXT_KEYS = ("answer", "score", "start", "end")


class DialogueQAPipeline(Pipeline):
    """Answers questions about a conversation or a plain text. `docs/pipeline.md` is the reference.

    >>> qa = pipeline("dialogue-qa")
    >>> qa(question="Who will book the room?", dialogue="Ana: We need a room.\\nBo: I'll book it.")["answer"]
    'Bo'
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, model: Any, *args: Any, **kwargs: Any) -> None:
        if model.config.model_type not in ("quisg", "dialogue-qa-default"):
            raise ValueError(
                f"dialogue-qa needs one of its own models, and this is a {model.config.model_type!r}. Leave out "
                "`model=` for the default, or train one from this encoder with run_qa.py."
            )
        kwargs.pop("local_files_only", None)  # meant for loading, which is over
        super().__init__(model, *args, **kwargs)

    def __call__(self, inputs: Any = None, context: str | None = None, **kwargs: Any) -> Any:
        """One result for one question, a list for a list, and an iterator for a `Dataset` or a generator."""
        named = {key: kwargs.pop(key, None) for key in INPUT_KEYS} | {"context": context}
        _, reading, ranking = self._sanitize_parameters(**kwargs)
        reading = {"batch_size": self._batch_size, **self._forward_params, **reading}
        ranking = {**self._postprocess_params, **ranking}
        call = self.preprocess(inputs, **named)
        requests, forms = tee(call.requests)
        found = (
            self.postprocess((request, output), **ranking)
            for output, request in zip(self._forward(requests, **check_options(reading)), forms, strict=True)
        )
        return found if call.shape == "stream" else list(found) if call.shape == "list" else next(found)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        options = check_options(options)
        reading = {name: options.pop(name) for name in ("batch_size", "max_answer_len") if name in options}
        return {}, reading, options

    def preprocess(self, input_: Any, **named: Any) -> Call:
        return parse_call(input_, **named)

    def _forward(
        self, requests: Iterable[Request], batch_size: int = DEFAULT_BATCH_SIZE, max_answer_len: int | None = None
    ) -> Iterator[Reading]:
        model = self._reader()
        questions = ((request.question, request.turns) for request in requests)
        return read(model, Preprocessor(self.tokenizer, model.config), questions, batch_size, max_answer_len)

    def postprocess(self, model_outputs: tuple[Request, Reading], top_k: int = 1, **abstention: Any) -> Any:
        request, reading = model_outputs
        found = results(self._reader().config, reading, top_k, **abstention)
        if request.form == "context":
            found = [{key: result[key] for key in _CONTEXT_KEYS} for result in found]
        return found if top_k > 1 else found[0]

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save the model, which brings this code with it, and the tokenizer."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def _reader(self) -> Any:
        return self.model.part("qa") if self.model.config.model_type == "dialogue-qa-default" else self.model
