"""The shipped default: trained deltas over public bases, each part built when it is first needed."""

import posixpath
import threading
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerFast

from .cards import join_cards
from .checkpoints import CheckpointModel, hub_options, naming_damage
from .configuration_default import DialogueQADefaultConfig
from .deltas import apply_delta
from .modeling_cascade import CascadeForResponseGeneration
from .modeling_qa import QuISGForQuestionAnswering
from .modeling_selector import BiaffineForSpanSelection

PART_CLASSES: dict[str, Any] = {
    "qa": QuISGForQuestionAnswering,
    "selector": BiaffineForSpanSelection,
    "reply": CascadeForResponseGeneration,
}
_BUILDING = threading.Lock()


class DialogueQADefault(CheckpointModel):
    """`part("qa")` is a `QuISGForQuestionAnswering`, and `part("reply")` a `CascadeForResponseGeneration`."""

    config_class = DialogueQADefaultConfig
    config: DialogueQADefaultConfig

    def __init__(self, config: DialogueQADefaultConfig) -> None:
        super().__init__(config)
        self.anchor = nn.Parameter(torch.zeros(1))  # carries the device and dtype until a part is built
        self.parts = nn.ModuleDict()
        self.post_init()

    def _after_loading(self, options: dict[str, Any]) -> None:
        cards = [card for name in self.config.parts or () if (card := self._read_text(f"{name}.md"))]
        self.card = self.card or join_cards(self.config.model_type, cards)
        self._dtype_given = options.get("dtype") not in (None, "auto")

    def part(self, name: str) -> Any:
        """The part `name`, on this model's device, in the precision asked for or else the one that fits the device."""
        with _BUILDING:
            if name not in self.parts:
                chosen = self._dtype_given or self.dtype != torch.float32
                self.parts[name] = self.build(name).to(self.device).set_base_dtype(self.dtype if chosen else None)
        return self.parts[name]

    def build(self, name: str) -> Any:
        """A fresh copy, in full precision, of "qa", "reply" or the reply's "selector"."""
        parts = self.config.parts or {}
        if name == "selector" and name not in parts:
            return self.build("reply").selector.members[0]
        if name not in parts:
            raise ValueError(f"This model has no part {name!r}; it has {list(parts)}.")
        spec = parts[name]
        if "base" not in spec:
            place = {"subfolder": posixpath.join(self._source_options.get("subfolder", ""), name)}
            return PART_CLASSES[name].from_pretrained(self._source, dtype=torch.float32, **self._source_options | place)
        loading = {**hub_options(self._source_options), "revision": spec["revision"]}
        if name == "reply":
            trained = load_generator(spec["base"], **loading)
            tokenizer = PreTrainedTokenizerFast(tokenizer_file=self._file("tokenizer.json"))
            part = PART_CLASSES[name].from_parts(self.build("selector"), tokenizer, trained, spec["options"])
        else:
            part = trained = PART_CLASSES[name].from_base(spec["base"], spec["options"], **loading)
        with naming_damage(self._source):
            apply_delta(trained, load_file(self._file(f"{name}.safetensors")))
        return part

    def prepare_inputs(self, tokenizer: Any, **inputs: Any) -> Any:
        """The inputs of `forward`: those of the reply part if a `document` is given, else those of the qa part."""
        return self.part("reply" if "document" in inputs else "qa").prepare_inputs(tokenizer, **inputs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.part("reply" if "requests" in kwargs else "qa")(*args, **kwargs)

    def _write(self, folder: Path, **kwargs: Any) -> None:
        """Save each part whole and in full precision, so that the folder needs no base."""
        names = [name for name in self.config.parts or {} if name != "selector"]
        for name in names:
            fresh = self.build(name)
            if name in self.parts:
                _copy_changes(self.parts[name], fresh)
            fresh._write(folder / name)
        write_shell({name: {} for name in names}, folder)


def _copy_changes(used: nn.Module, fresh: nn.Module) -> None:
    """The settings of a part that is in use, and those of its weights that differ by more than its precision."""
    weights, changed = fresh.state_dict(), used.state_dict()
    if odd := sorted(weights.keys() ^ changed.keys()):
        raise ValueError(
            f"Weights such as {odd[0]} were added to or taken from a part, so it could not be loaded again. "
            "Merge any adapter into its base before saving."
        )
    for name, own in used.named_modules():
        if isinstance(own, CheckpointModel):
            fresh.get_submodule(name).config.update(own.config.settings())  # type: ignore[union-attr, operator]
    for name, weight in changed.items():
        if not torch.equal(weights[name].to(weight), weight):
            weights[name].copy_(weight)


def write_shell(parts: dict[str, Any], folder: Path) -> None:
    """Write the config, the anchor and the code of a default model with these parts."""
    PreTrainedModel.save_pretrained(DialogueQADefault(DialogueQADefaultConfig(parts=parts)), folder)


def load_generator(name: str, **loading: Any) -> PreTrainedModel:
    return AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **loading)
