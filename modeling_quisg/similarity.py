"""Key utterances by sentence similarity, the stand-in for the extractor in Table 5 of the QuISG paper."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

_CLOSEST = 3
_NEIGHBOURS = 2  # on each side
_BATCH = 32


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()


@torch.no_grad()
def embed(texts: Sequence[str], name: str, pooling: str) -> torch.Tensor:
    """Unit vectors (texts, width) from the sentence encoder `name`, which reads as much of each text as it can take."""
    tokenizer, model = _load(name)
    vectors = []
    for start in range(0, len(texts), _BATCH):
        inputs = tokenizer(list(texts[start : start + _BATCH]), padding=True, truncation=True, return_tensors="pt")
        output = model(**inputs)
        summed = (output.last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        vectors.append(output.pooler_output if pooling == "pooler" else summed)
    return torch.nn.functional.normalize(torch.cat(vectors).float(), dim=-1)


def similar_turns(question: torch.Tensor, turns: torch.Tensor) -> list[int]:
    """The three turns closest to the question, each with the four around it."""
    closest = (turns @ question).topk(min(_CLOSEST, len(turns))).indices.tolist()
    return sorted(
        {i for turn in closest for i in range(turn - _NEIGHBOURS, turn + _NEIGHBOURS + 1) if 0 <= i < len(turns)}
    )
