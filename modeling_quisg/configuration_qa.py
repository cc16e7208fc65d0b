"""The configuration of QuISG."""

from typing import Any

from .configuration_extractive import ExtractiveConfig


class QuISGConfig(ExtractiveConfig):
    """Settings of `QuISGForQuestionAnswering`. `docs/model.md` explains each, beside the paper's value."""

    model_type = "quisg"
    model_reference = "modeling_qa.QuISGForQuestionAnswering"
    auto_models = ("AutoModel", "AutoModelForQuestionAnswering")
    choices = {
        "key_utterances": ("extractor", "all", "similarity"),
        "graph": ("attention", "transformer", "none"),
        "speaker_matching": ("roster", "stanza"),
        "similarity_pooling": ("pooler", "mean"),
        "scaling": ("probabilities", "logits"),
    }

    # Key utterances
    key_utterances: str = "extractor"
    separate_extractor: bool = False
    unit_reach: int = 2
    key_threshold: float = 0.5
    key_units: int = 3
    key_loss_weight: float = 0.5
    similarity_model: str = "princeton-nlp/sup-simcse-roberta-large"
    similarity_pooling: str = "pooler"
    scaling: str = "probabilities"
    scaling_factor: float = 1.0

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
    speaker_matching: str = "roster"
    stanza_options: dict | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if not 0 < self.scaling_factor <= 1:
            raise ValueError(f"`scaling_factor` must be above 0 and at most 1, not {self.scaling_factor}.")
