"""The settings that QuISG and the span selector share. `docs/model.md` explains each."""

from typing import Any

from transformers import AutoConfig
from transformers.configuration_utils import SubConfigSpec

from .checkpoints import CheckpointConfig

# Encoders whose layers we can run one by one on any subset of tokens: BERT's block, with absolute positions.
PRUNABLE_ENCODERS = ("bert", "camembert", "electra", "roberta", "xlm-roberta")
MAX_NAME_TOKENS = 24  # of a longer speaker's label the model reads this much; results carry all of it
TURN_TOKENS = MAX_NAME_TOKENS + 2  # what a turn can take beside its text
_FRAME_TOKENS = 6  # what the special tokens of a window can take


class RankingConfig(CheckpointConfig):
    """How candidates are ranked and scored. `--do_calibrate` fits the two lists of weights."""

    overlap_weight: float = 0.0
    sentence_cost: float | None = None  # this and the next are for documents
    passage_temperature: float = 1.0
    no_answer_threshold: float = 0.5
    answerable_weights: list[float] | tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    score_weights: list[float] | tuple[float, ...] = (1.0, 0.0)


class ExtractiveConfig(RankingConfig):
    sub_configs_defaults = {"encoder_config": SubConfigSpec(AutoConfig, "roberta")}

    encoder_config: Any = None
    trained: bool = False  # set by the first training step; until then the model refuses to answer

    # Windows
    window_tokens: int = 512
    window_overlap: int = 64
    max_question_tokens: int = 128
    max_answer_len: int = 64
    max_windows: int = 32

    # A long text is searched, and its likeliest windows are read in rounds of these sizes; `None` reads all of it
    search_rounds: list[int] | tuple[int, ...] | None = None
    search_from_tokens: int = 2000
    search_window_tokens: int = 320
    search_confidence: float = 0.6
    search_discount: float = 0.0

    # Inside the encoder; the layers count from 1, and `None` switches the step off
    hint_after_layer: int | None = None
    prune_after_layer: int | None = None
    keep_tokens: int = 160
    keep_share: float = 0.125
    keep_tokens_in_training: int = 96

    # Heads and losses
    pair_width: int = 64
    beam_size: int = 8
    prune_loss_weight: float = 0.5
    null_loss_weight: float = 1.0
    no_answer_loss_weight: float = 0.5

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if max(self.window_overlap, self.max_answer_len) > self.longest_overlap:
            raise ValueError(
                f"`window_overlap` ({self.window_overlap}) and `max_answer_len` ({self.max_answer_len}) can be at most "
                f"{self.longest_overlap} with `window_tokens`={self.window_tokens} and "
                f"`max_question_tokens`={self.max_question_tokens}."
            )

    @property
    def least_room(self) -> int:
        """The tokens that a window has for the text beside the longest question."""
        return self.window_tokens - self.max_question_tokens - _FRAME_TOKENS

    @property
    def longest_overlap(self) -> int:
        """The overlap that still lets windows advance beside the longest question."""
        return (self.least_room - TURN_TOKENS) * 3 // 4

    def overlap_for(self, max_answer_len: int | None) -> int:
        """The overlap at which every answer of that length lies whole in some window."""
        if (max_answer_len or 0) > self.longest_overlap:
            raise ValueError(f"`max_answer_len` can be at most {self.longest_overlap}, not {max_answer_len}.")
        return max(self.window_overlap, max_answer_len or self.max_answer_len)
