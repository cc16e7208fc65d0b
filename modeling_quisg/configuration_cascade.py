"""The configuration of the cascade."""

from typing import Any

from transformers import AutoConfig
from transformers.configuration_utils import SubConfigSpec

from .checkpoints import CheckpointConfig
from .configuration_ensemble import EnsembleConfig

# Stated in full, because a base brings generation settings of its own and a nested model loses them when saved.
_GENERATION = {
    "num_beams": 4,
    "max_new_tokens": 160,
    "min_new_tokens": 2,
    "length_penalty": 1.0,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "early_stopping": True,
}


class CascadeConfig(CheckpointConfig):
    """Settings of `CascadeForResponseGeneration`. `docs/replies.md` explains each."""

    model_type = "reply-cascade"
    model_reference = "modeling_cascade.CascadeForResponseGeneration"
    sub_configs_defaults = {
        "selector_config": SubConfigSpec(EnsembleConfig),
        "generator_config": SubConfigSpec(AutoConfig, "bart"),
    }
    choices = {"generator_reads": ("span", "span+header", "span+heading", "span+neighbours", "document")}

    selector_config: Any = None
    generator_config: Any = None

    generator_reads: str = "span"
    neighbour_words: int = 10
    history_tokens: int = 96
    marginalise_over: int = 1
    check_replies: bool = True
    generation: dict | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.generation = _GENERATION | (self.generation or {})
