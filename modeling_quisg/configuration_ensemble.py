"""The configuration of an ensemble of span selectors."""

from .configuration_extractive import RankingConfig


class EnsembleConfig(RankingConfig):
    """`members_config` holds each member's `BiaffineConfig` as a dict, and `member_f1` its F1 on dev data."""

    model_type = "selector-ensemble"
    model_reference = "modeling_ensemble.EnsembleForSpanSelection"

    members_config: list | None = None
    member_f1: list[float] | None = None
