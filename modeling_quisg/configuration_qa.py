"""The configuration of QuISG."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .checkpoints import FORMAT_VERSION, describe_remote_code

# Encoders whose layers we can run one by one on any subset of tokens: BERT's block, with absolute positions.
PRUNABLE_ENCODERS = ("bert", "camembert", "electra", "roberta", "xlm-roberta")
_CHOICES = {
    "key_utterances": ("extractor", "all", "similarity"),
    "graph": ("attention", "transformer", "none"),
    "speaker_matching": ("roster", "stanza"),
    "similarity_pooling": ("pooler", "mean"),
    "scaling": ("probabilities", "logits"),
}
_WINDOW_RESERVE = 32  # special tokens and a speaker's name


class QuISGConfig(PreTrainedConfig):
    """Settings of `QuISGForQuestionAnswering`. `docs/model.md` explains each, beside the paper's value."""

    model_type = "quisg"
    _auto_class = "AutoConfig"
    sub_configs_defaults = {"encoder_config": SubConfigSpec(AutoConfig, "roberta")}

    encoder_config: Any = None
    format_version: int = FORMAT_VERSION

    # Windows
    window_tokens: int = 512
    window_overlap: int = 64
    max_question_tokens: int = 128
    max_answer_len: int = 64
    max_windows: int = 32
    speaker_matching: str = "roster"
    stanza_options: dict | None = None

    # Inside the encoder; the layers count from 1, and `None` switches the step off
    hint_after_layer: int | None = None
    prune_after_layer: int | None = None
    keep_tokens: int = 160
    keep_share: float = 0.125
    keep_tokens_in_training: int = 96

    # Key utterances
    key_utterances: str = "extractor"
    separate_extractor: bool = False
    unit_reach: int = 2
    key_threshold: float = 0.5
    key_units: int = 3
    similarity_model: str = "princeton-nlp/sup-simcse-roberta-large"
    similarity_pooling: str = "pooler"

    # Graph
    graph: str = "attention"
    graph_width: int | None = 128
    graph_layers: int = 2
    graph_heads: int = 2
    graph_dropout: float = 0.1
    word_distance: int = 2
    node_types: bool = True
    question_nodes: bool = True
    speaker_scope: bool = True

    # Heads and losses
    pair_width: int = 64
    key_loss_weight: float = 0.5
    prune_loss_weight: float = 0.5
    null_loss_weight: float = 1.0
    no_answer_loss_weight: float = 0.5

    # Decoding
    scaling: str = "probabilities"
    scaling_factor: float = 1.0
    beam_size: int = 8
    overlap_weight: float = 0.0
    no_answer_threshold: float = 0.5
    answerable_weights: list[float] | tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    score_weights: list[float] | tuple[float, ...] = (1.0, 0.0)

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        describe_remote_code(self, "modeling_qa.QuISGForQuestionAnswering", "AutoModelForQuestionAnswering")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"`{name}` must be one of {choices}, not {getattr(self, name)!r}.")
        if not 0 < self.scaling_factor <= 1:
            raise ValueError(f"`scaling_factor` must be above 0 and at most 1, not {self.scaling_factor}.")
        if max(self.window_overlap, self.max_answer_len) > self.longest_overlap:
            raise ValueError(
                f"`window_overlap` ({self.window_overlap}) and `max_answer_len` ({self.max_answer_len}) can be at most "
                f"{self.longest_overlap} with `window_tokens`={self.window_tokens} and "
                f"`max_question_tokens`={self.max_question_tokens}."
            )

    @property
    def longest_overlap(self) -> int:
        """The overlap that still lets windows advance beside the longest question."""
        return (self.window_tokens - self.max_question_tokens - _WINDOW_RESERVE) * 3 // 4
