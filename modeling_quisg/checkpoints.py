"""What every saved model shares: a format version, and the entries that make its folder load as remote code."""

from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 1
TASK = "dialogue-qa"


def describe_remote_code(config: PreTrainedConfig, model_class: str, *auto_classes: str) -> None:
    """Refuse a newer format, then name the code that serves this config. Saving alone would record one Auto class."""
    if config.format_version > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has format version {config.format_version}, and this code reads up to {FORMAT_VERSION}. "
            "Upgrade modeling_quisg."
        )
    config_class = f"{type(config).__module__.rpartition('.')[2]}.{type(config).__name__}"
    config.auto_map = {"AutoConfig": config_class, **dict.fromkeys(("AutoModel", *auto_classes), model_class)}
    config.custom_pipelines = {TASK: {"impl": "pipeline_dialogue_qa.DialogueQAPipeline", "pt": ["AutoModel"]}}


def refuse_partial(loaded: tuple[Any, dict[str, Any]], with_report: bool) -> Any:
    """Raise where `from_pretrained` would fill in random weights with only a warning."""
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise ValueError(
            f"{model.name_or_path} lacks {len(missing)} weights that a {type(model).__name__} needs, such as "
            f"{missing[0]}. To start a new model from an encoder, use `from_base`."
        )
    return loaded if with_report else model
