"""Load the model that a run starts from, and write out the one that it ends with."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from .. import DEFAULT_MODEL
from ..configuration_default import DialogueQADefaultConfig
from ..configuration_qa import QuISGConfig
from ..modeling_default import DialogueQADefault
from ..modeling_qa import QuISGForQuestionAnswering
from .arguments import ModelArguments

_SETTINGS = [name for name in QuISGConfig.__annotations__ if name not in ("encoder_config", "format_version")]


def load_model(arguments: ModelArguments) -> tuple[QuISGForQuestionAnswering, PreTrainedTokenizerBase]:
    """In full precision: a new model over an encoder, or a trained one with `model_options` changed."""
    name, revision = arguments.model_name_or_path, arguments.model_revision
    name = DEFAULT_MODEL if name == "default" else name
    options = json.loads(arguments.model_options or "{}")
    if unknown := options.keys() - set(_SETTINGS):
        raise ValueError(f"`model_options` has unknown keys {sorted(unknown)}. The settings are {_SETTINGS}.")
    encoder_options = json.loads(arguments.encoder_options or "{}")
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    kind = PreTrainedConfig.get_config_dict(name, revision=revision)[0].get("model_type")
    if kind == DialogueQADefaultConfig.model_type:
        trained = DialogueQADefault.from_pretrained(name, revision=revision).build("qa")
    elif kind == QuISGConfig.model_type:
        trained = QuISGForQuestionAnswering.from_pretrained(name, revision=revision, dtype=torch.float32)
    else:
        return QuISGForQuestionAnswering.from_base(name, options, revision=revision, **encoder_options), tokenizer
    if not (options or encoder_options):
        return trained, tokenizer
    trained.config.encoder_config.update(encoder_options)
    config = QuISGConfig(encoder_config=trained.config.encoder_config, **{**settings_of(trained.config), **options})
    model = QuISGForQuestionAnswering(config)
    try:
        model.load_state_dict(trained.state_dict())
    except RuntimeError as error:
        raise ValueError(f"`model_options` changes the weights that {name} needs; start from an encoder.") from error
    return model.eval(), tokenizer


def settings_of(config: QuISGConfig) -> dict[str, Any]:
    """Every setting, so that a later change of a default cannot change a saved model."""
    return {name: getattr(config, name) for name in _SETTINGS}


def export_default(
    folder: str, arguments: ModelArguments, config: QuISGConfig, tokenizer: PreTrainedTokenizerBase, delta: dict
) -> None:
    """Write a delta, the base that it applies to and the tokenizer, as `DialogueQADefault` loads them."""
    spec = {"base": arguments.model_name_or_path, "revision": arguments.model_revision, "options": settings_of(config)}
    with tempfile.TemporaryDirectory() as staging:
        PreTrainedModel.save_pretrained(DialogueQADefault(DialogueQADefaultConfig(parts={"qa": spec})), staging)
        tokenizer.save_pretrained(staging)
        tokenizer.backend_tokenizer.save(str(Path(staging, "tokenizer.json")), pretty=False)
        save_file(delta, Path(staging, "qa.safetensors"))
        shutil.copytree(staging, folder, ignore=shutil.ignore_patterns("*.py"), dirs_exist_ok=True)
