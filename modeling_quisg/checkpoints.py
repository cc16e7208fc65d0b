"""What every saved model shares: a format version, the entries that make it load as remote code, and whole weights."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

from safetensors import SafetensorError
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils import cached_file

from .cards import make_card
from .saving import publish, staged

FORMAT_VERSION = 2
TASK = "dialogue-qa"


class CheckpointConfig(PreTrainedConfig):
    """`model_reference` is the model's "module.Class"; `choices` lists the values that some settings may take."""

    _auto_class = "AutoConfig"
    model_reference: ClassVar[str]
    auto_models: ClassVar[tuple[str, ...]] = ("AutoModel",)
    choices: ClassVar[dict[str, tuple[str, ...]]] = {}

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {self.format_version}, and this code reads up to "
                f"{FORMAT_VERSION}. Upgrade modeling_quisg."
            )
        self.format_version = FORMAT_VERSION  # each version has only added settings, so an older one needs no change
        super().__post_init__(**kwargs)
        for name, allowed in self.choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"`{name}` must be one of {allowed}, not {getattr(self, name)!r}.")
        # Saving alone would record one Auto class, and no pipeline.
        config_reference = f"{type(self).__module__.rpartition('.')[2]}.{type(self).__name__}"
        self.auto_map = {"AutoConfig": config_reference, **dict.fromkeys(self.auto_models, self.model_reference)}
        self.custom_pipelines = {TASK: {"impl": "pipeline_dialogue_qa.DialogueQAPipeline", "pt": ["AutoModel"]}}

    def to_diff_dict(self) -> dict[str, Any]:
        """What is saved. Nested configs remember the folders that they came from, which nobody else should see."""
        return _without_paths(super().to_diff_dict())

    @classmethod
    def setting_names(cls) -> list[str]:
        """Our own settings: not those of every config, nor those of nested models."""
        inherited = {item.name for item in fields(CheckpointConfig)}
        return [item.name for item in fields(cls) if item.name not in inherited and not item.name.endswith("_config")]

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.setting_names()}


class CheckpointModel(PreTrainedModel):
    """`card` is the text of the model's card, which is loaded and saved with it."""

    _auto_class = "AutoModel"
    _supports_sdpa = True
    accepts_loss_kwargs = False  # our losses are means, which `Trainer` must divide by the accumulation steps
    card: str | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        """As for any model, but weights that are missing raise an error where they would be left random."""
        source = str(pretrained_model_name_or_path)
        with naming_damage(source):
            model, report = super().from_pretrained(source, *args, **{**kwargs, "output_loading_info": True})
        if missing := sorted(report["missing_keys"]):
            raise ValueError(
                f"{source} lacks {len(missing)} weights that a {cls.__name__} needs, such as {missing[0]}. To start a "
                "new model from an encoder, use `from_base`."
            )
        model._source = os.path.abspath(source) if os.path.isdir(source) else source
        model._source_options = hub_options(kwargs, "revision", "subfolder")
        model.card = model._read_text("README.md")
        model._after_loading(kwargs)
        return (model, report) if kwargs.get("output_loading_info") else model

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save weights, config, code and card. Files already there stay as they are until all is written."""
        if kwargs.pop("push_to_hub", False):
            raise ValueError("Call `push_to_hub(repo_id)` instead: it uploads the tokenizer too, and keeps it private.")
        with staged(save_directory) as staging:
            self._write(staging, **kwargs)
            (staging / "README.md").write_text(self.card or make_card(self.config.model_type), encoding="utf-8")

    def push_to_hub(self, repo_id: str, tokenizer: Any = None, **kwargs: Any) -> str:
        """See `saving.publish`. By default the tokenizer is the one in the folder that this model came from."""
        if tokenizer is None and not hasattr(self, "_source"):
            raise ValueError("This model was not loaded from a folder, so pass its `tokenizer=` too.")
        tokenizer = tokenizer or AutoTokenizer.from_pretrained(self._source, config=self.config, **self._source_options)
        return publish(self, tokenizer, repo_id, **kwargs)

    def _write(self, folder: Path, **kwargs: Any) -> None:
        super().save_pretrained(folder, **kwargs)

    def _after_loading(self, options: dict[str, Any]) -> None:
        """Read whatever else the folder holds. `options` are those given to `from_pretrained`."""

    def _file(self, name: str) -> str:
        return cached_file(self._source, name, **self._source_options)

    def _read_text(self, name: str) -> str | None:
        optional = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
        file = cached_file(self._source, name, **optional, **self._source_options)
        return file and Path(file).read_text(encoding="utf-8")


@contextmanager
def naming_damage(source: str) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise OSError(
            f"The weights in {source} are cut short or damaged ({error}). Fetch or save them again."
        ) from error


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items() if key != "_name_or_path"}
    return [_without_paths(item) for item in value] if isinstance(value, list) else value


def hub_options(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those options of `from_pretrained` that hold for any repository, and `names`."""
    return {key: options[key] for key in ("cache_dir", "local_files_only", "token", *names) if options.get(key)}
