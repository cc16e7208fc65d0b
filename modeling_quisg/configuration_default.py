"""The configuration of the shipped default."""

from typing import Any

from transformers import PreTrainedConfig

from .checkpoints import FORMAT_VERSION, describe_remote_code


class DialogueQADefaultConfig(PreTrainedConfig):
    """`parts` maps each part's name to its `base`, the base's `revision` and the part's config `options`.

    A part with no `base` is saved whole, in the subfolder of its name.
    """

    model_type = "dialogue-qa-default"
    _auto_class = "AutoConfig"

    parts: dict | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        describe_remote_code(self, "modeling_default.DialogueQADefault")
