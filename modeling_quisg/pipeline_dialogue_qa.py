"""`pipeline("dialogue-qa")`."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from typing import Any

from transformers import Pipeline

from .answering import ReadOptions
from .arguments import INPUT_KEYS, Call, Request, check_options, parse_call
from .decoding import results_for
from .saving import save_with_tokenizer

Results = list[dict[str, Any]]


class DialogueQAPipeline(Pipeline):
    """Answers questions about a conversation, and writes replies from a document. See `docs/pipeline.md`.

    >>> qa = pipeline("dialogue-qa")
    >>> qa(question="Who will book the room?", dialogue="Ana: We need a room.\\nBo: I'll book it.")["answer"]
    'Bo'
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, model: Any, *args: Any, **kwargs: Any) -> None:
        if not hasattr(model.config, "model_reference"):
            raise ValueError(
                f"dialogue-qa needs one of its own models, and this is a {model.config.model_type!r}. Leave out "
                "`model=` for the default, or train one from this encoder with run_qa.py."
            )
        kwargs.pop("local_files_only", None)  # meant for loading, which is over
        super().__init__(model, *args, **kwargs)

    def __call__(self, inputs: Any = None, context: str | None = None, **kwargs: Any) -> Any:
        """One result for one input, a list for a list, and an iterator for a `Dataset` or a generator."""
        named = {key: kwargs.pop(key, None) for key in INPUT_KEYS} | {"context": context}
        options = check_options({"batch_size": self._batch_size}) | self._forward_params | check_options(kwargs)
        call = self.preprocess(inputs, **named)
        found = (self.postprocess(own, options.get("top_k", 1)) for own in self._forward(call.requests, **options))
        return found if call.shape == "stream" else list(found) if call.shape == "list" else next(found)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, check_options(options), {}

    def preprocess(self, input_: Any, **named: Any) -> Call:
        return parse_call(input_, **named)

    def _forward(self, requests: Iterable[Request], **options: Any) -> Iterator[Results]:
        """Give each run of questions, and each run of replies, to the model that serves it."""
        how, ranking = ReadOptions.split(options)
        for part, run in groupby(requests, lambda request: "reply" if request.form == "document" else "qa"):
            model = self.model.part(part) if hasattr(self.model, "part") else self.model
            if hasattr(model, "reply"):
                yield from model.reply(self.tokenizer, run, **options)
                continue
            run, copies = tee(run)
            for reading, request in zip(model.read(self.tokenizer, run, how), copies, strict=True):
                yield results_for(request.form, model.config, reading, **ranking)

    def postprocess(self, model_outputs: Results, top_k: int = 1) -> Any:
        return model_outputs if top_k > 1 else model_outputs[0]

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save the model, which brings this code with it, and the tokenizer."""
        save_with_tokenizer(self.model, self.tokenizer, save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> str:
        """See `saving.publish`."""
        return self.model.push_to_hub(repo_id, self.tokenizer, **kwargs)
