"""Load the model that a run starts from, in full precision."""

import json
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerBase

from .. import DEFAULT_MODEL
from ..configuration_cascade import CascadeConfig
from ..configuration_default import DialogueQADefaultConfig
from ..configuration_ensemble import EnsembleConfig
from ..modeling_cascade import CascadeForResponseGeneration
from ..modeling_default import PART_CLASSES, load_generator
from .arguments import GenerationArguments, RunArguments, SpanArguments

Loaded = tuple[Any, PreTrainedTokenizerBase]


def load_tokenizer(name: str, revision: str | None = None) -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)


def load_trained(name: str, part: str, revision: str | None = None) -> Loaded:
    """One of our models, or that `part` of a default model, with its tokenizer. The model is `None` for a mere base."""
    name = DEFAULT_MODEL if name == "default" else name
    tokenizer = load_tokenizer(name, revision)
    stored = PreTrainedConfig.get_config_dict(name, revision=revision)[0]
    if "format_version" not in stored:
        return None, tokenizer
    model = AutoModel.from_pretrained(name, revision=revision, dtype=torch.float32, trust_remote_code=False)
    return model.build(part) if stored["model_type"] == DialogueQADefaultConfig.model_type else model, tokenizer


def load_span_model(run: SpanArguments) -> Loaded:
    """A new model over an encoder, or a trained one with `model_options` changed."""
    trained, tokenizer = load_trained(run.model_name_or_path, run.task, run.model_revision)
    base_options = json.loads(run.base_options)
    if trained is None:
        model_class = PART_CLASSES[run.task]
        options = _options(run, model_class.config_class)
        return model_class.from_base(
            run.model_name_or_path, options, revision=run.model_revision, **base_options
        ), tokenizer
    _refuse_export(run)
    if trained.config.model_type == CascadeConfig.model_type:
        trained = trained.selector
    options = _options(run, trained.config_class)
    if trained.config.model_type == EnsembleConfig.model_type or not (options or base_options):
        trained.config.update(options)
        return trained, tokenizer
    trained.config.encoder_config.update(base_options)
    model = type(trained)(trained.config_class.from_dict(trained.config.to_dict() | options))
    try:
        model.load_state_dict(trained.state_dict())
    except RuntimeError as error:
        raise ValueError("`model_options` changes which weights the model has. Start from an encoder.") from error
    return model.eval(), tokenizer


def load_selector(name: str) -> Loaded:
    selector, tokenizer = load_trained(name, "selector")
    if "document" not in getattr(selector, "forms", ()):
        raise ValueError(f"{name} is not a trained span selector. Train one with `run_qa.py --task selector`.")
    return getattr(selector, "selector", selector), tokenizer


def load_cascade(run: GenerationArguments) -> Loaded:
    """A new generator behind a selector, or a trained cascade with its selector or `model_options` changed."""
    trained, tokenizer = load_trained(run.model_name_or_path, "reply", run.model_revision)
    options = _options(run, CascadeConfig)
    if trained is None:
        generator = load_generator(run.model_name_or_path, revision=run.model_revision, **json.loads(run.base_options))
    elif trained.config.model_type == CascadeConfig.model_type:
        _refuse_export(run)
        generation = trained.config.generation | options.get("generation", {})
        generator, options = trained.generator, trained.config.settings() | options | {"generation": generation}
    else:
        raise ValueError(f"{run.model_name_or_path} is neither a cascade nor a generator. Is it meant as --selector?")
    keep = trained and not run.selector
    selector, its_tokenizer = (trained.selector, None) if keep else load_selector(run.selector or "default")
    return CascadeForResponseGeneration.from_parts(selector, its_tokenizer, generator, options), tokenizer


def _refuse_export(run: RunArguments) -> None:
    if run.export_default:
        raise ValueError("--export_default needs a run over a public base. Go on from a delta with --initial_delta.")


def _options(run: RunArguments, config_class: Any) -> dict[str, Any]:
    options, names = json.loads(run.model_options), config_class.setting_names()
    if unknown := options.keys() - set(names):
        raise ValueError(f"`model_options` has unknown keys {sorted(unknown)}. The settings are {names}.")
    return options
