"""The configuration of the span selector."""

from .configuration_extractive import ExtractiveConfig


class BiaffineConfig(ExtractiveConfig):
    """Settings of `BiaffineForSpanSelection`. Its "question" is the latest turn. `docs/replies.md` explains each."""

    model_type = "biaffine-selector"
    model_reference = "modeling_selector.BiaffineForSpanSelection"
    auto_models = ("AutoModel", "AutoModelForQuestionAnswering")

    restrict_to_phrases: bool = True
    biaffine: bool = True
    counted_phrases: int = 0
    history_tokens: int = 72
    n_best: int = 20
    matcher_model: str | None = None
    matcher_revision: str | None = None
    matcher_config: dict | None = None  # filled in from `matcher_model`

    max_question_tokens: int = 256
    max_answer_len: int = 96
    window_overlap: int = 96
    beam_size: int = 20
