"""Key utterances by sentence similarity, the stand-in for the extractor in Table 5 of the QuISG paper."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from transformers import AutoModel, AutoTokenizer

from .sentence_vectors import sentence_vectors

_CLOSEST = 3
_NEIGHBOURS = 2  # on each side


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()


def embed(texts: Sequence[str], name: str, pooling: str) -> np.ndarray:
    """Unit vectors (texts, width) from the sentence encoder `name`, which reads as much of each text as it can take."""
    tokenizer, model = _load(name)
    limit = min(tokenizer.model_max_length, model.config.max_position_embeddings - 2)  # RoBERTa keeps two for itself
    return sentence_vectors(model, tokenizer.backend_tokenizer, texts, limit, pooling)


def similar_turns(question: np.ndarray, turns: np.ndarray) -> list[int]:
    """The three turns closest to the question, each with the four around it."""
    closest = np.argsort(-(turns @ question), kind="stable")[:_CLOSEST].tolist()
    return sorted(
        {i for turn in closest for i in range(turn - _NEIGHBOURS, turn + _NEIGHBOURS + 1) if 0 <= i < len(turns)}
    )
