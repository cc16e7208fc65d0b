"""The shipped default: trained deltas over public bases, each part built when it is first needed."""

import copy
import os
import threading
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import cached_file

from .configuration_default import DialogueQADefaultConfig
from .deltas import apply_delta
from .modeling_qa import QuISGForQuestionAnswering
from .precision import fitting_dtype

_PART_CLASSES = {"qa": QuISGForQuestionAnswering}
_SHARED_HUB_OPTIONS = ("cache_dir", "local_files_only", "token")
_BUILDING = threading.Lock()


class DialogueQADefault(PreTrainedModel):
    """Holds the default's parts. `part("qa")` is a `QuISGForQuestionAnswering`, and `forward` calls it."""

    config_class = DialogueQADefaultConfig
    config: DialogueQADefaultConfig
    _auto_class = "AutoModel"

    def __init__(self, config: DialogueQADefaultConfig) -> None:
        super().__init__(config)
        self.anchor = nn.Parameter(torch.zeros(1))  # carries the device and dtype until a part is built
        self.parts = nn.ModuleDict()
        self._source, self._hub_options, self._dtype_given = "", {}, False
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        model = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        source = str(pretrained_model_name_or_path)
        model._source = os.path.abspath(source) if os.path.isdir(source) else source
        model._hub_options = {key: kwargs[key] for key in (*_SHARED_HUB_OPTIONS, "revision") if kwargs.get(key)}
        model._dtype_given = kwargs.get("dtype") not in (None, "auto")
        return model

    def part(self, name: str) -> Any:
        """The part `name`, on this model's device, in the precision asked for or else the one that fits the device."""
        with _BUILDING:
            if name not in self.parts:
                chosen = self._dtype_given or self.dtype != torch.float32
                part = self.build(name).set_encoder_dtype(self.dtype if chosen else fitting_dtype(self.device))
                self.parts[name] = part.to(self.device)
        return self.parts[name]

    def build(self, name: str) -> Any:
        """A fresh copy of the part `name` in full precision, for example to train further."""
        spec, part_class = (self.config.parts or {})[name], _PART_CLASSES[name]
        if "base" not in spec:
            return part_class.from_pretrained(self._source, subfolder=name, dtype=torch.float32, **self._hub_options)
        shared = {key: value for key, value in self._hub_options.items() if key in _SHARED_HUB_OPTIONS}
        part = part_class.from_base(spec["base"], spec["options"], revision=spec["revision"], **shared)
        apply_delta(part, load_file(cached_file(self._source, f"{name}.safetensors", **self._hub_options)))
        return part

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.part("qa")(*args, **kwargs)

    def prepare_inputs(self, *args: Any, **kwargs: Any) -> Any:
        """See `QuISGForQuestionAnswering.prepare_inputs`."""
        return self.part("qa").prepare_inputs(*args, **kwargs)

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save each part whole and in full precision, so that the folder needs no base."""
        names = list(self.config.parts or {})
        for name in names:
            self.build(name).save_pretrained(Path(save_directory, name))
        config = copy.deepcopy(self.config)
        config.parts = {name: {} for name in names}
        PreTrainedModel.save_pretrained(type(self)(config), save_directory, **kwargs)
