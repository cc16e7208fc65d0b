"""The configuration of the shipped default."""

from .checkpoints import CheckpointConfig


class DialogueQADefaultConfig(CheckpointConfig):
    """`parts` maps each part's name to its `base`, the base's `revision` and the part's config `options`.

    A part with no `base` is saved whole, in the subfolder of its name.
    """

    model_type = "dialogue-qa-default"
    model_reference = "modeling_default.DialogueQADefault"

    parts: dict | None = None
