"""Unit vectors for short texts, from a sentence encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import PreTrainedModel

_CPU_BATCH, _GPU_BATCH = 16, 256


@torch.no_grad()
def sentence_vectors(
    model: PreTrainedModel, tokenizer: Tokenizer, texts: Sequence[str], limit: int, pooling: str = "mean"
) -> np.ndarray:
    """(texts, width), from the first `limit` tokens of each. The tokenizer's settings are changed to suit."""
    tokenizer.enable_truncation(limit)
    tokenizer.enable_padding(pad_id=model.config.pad_token_id or 0)
    tokenizer.encode_special_tokens = True
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    order = np.argsort([len(text) for text in texts], kind="stable").tolist()
    size = _CPU_BATCH if model.device.type == "cpu" else _GPU_BATCH
    for start in range(0, len(texts), size):
        rows = order[start : start + size]
        encoded = tokenizer.encode_batch([texts[row].encode(errors="replace").decode() for row in rows])
        ids, mask = torch.tensor([[e.ids for e in encoded], [e.attention_mask for e in encoded]], device=model.device)
        output = model(input_ids=ids, attention_mask=mask)
        pooled = output.pooler_output.float() if pooling == "pooler" else (output[0].float() * mask[..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(pooled).cpu().numpy()
    return vectors
