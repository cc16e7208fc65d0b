"""A frozen sentence encoder that tells the selector which sentences mean what a turn means, in whatever words."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel

from .encoder import without_pooler
from .sentence_vectors import sentence_vectors

_MAX_TOKENS = 128  # the gist of a longer text; the selector itself reads all of it


class Matcher(nn.Module):
    """Its tokenizer is held among its weights, as bytes, so that it goes wherever they go."""

    def __init__(self, settings: dict[str, Any], base: PreTrainedModel | None = None) -> None:
        super().__init__()
        config = AutoConfig.for_model(**settings["base"])
        self.base = base or AutoModel.from_config(config, **without_pooler(config))
        self.vocabulary = nn.Buffer(torch.zeros(settings["vocabulary_bytes"], dtype=torch.uint8))
        self.settings = settings
        self._tokenizer: Tokenizer | None = None

    @classmethod
    def from_base(cls, name: str, **loading: Any) -> Self:
        """From a sentence encoder that was trained with mean pooling."""
        base = AutoModel.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **loading)
        if without_pooler(base.config):
            base.pooler = None  # only now, or loading would warn of weights left over
        vocabulary = bytearray(AutoTokenizer.from_pretrained(name, **loading).backend_tokenizer.to_str(), "utf-8")
        matcher = cls({"base": base.config.to_diff_dict(), "vocabulary_bytes": len(vocabulary)}, base)
        matcher.vocabulary.copy_(torch.frombuffer(vocabulary, dtype=torch.uint8))
        return matcher

    def train(self, mode: bool = True) -> Self:
        return super().train(False).requires_grad_(False)

    def forward(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors (texts, width)."""
        if self._tokenizer is None:
            self._tokenizer = Tokenizer.from_buffer(self.vocabulary.cpu().numpy().tobytes())
        return sentence_vectors(self.base, self._tokenizer, texts, _MAX_TOKENS)
