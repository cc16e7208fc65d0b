"""Write a LoRA run as one part of a default model: a delta, and the base and settings that it goes with."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerBase

from ..checkpoints import CheckpointConfig
from ..configuration_default import DialogueQADefaultConfig
from ..modeling_default import write_shell
from ..saving import staged
from .arguments import RunArguments
from .models import load_tokenizer


def export_part(
    run: RunArguments,
    name: str,
    config: CheckpointConfig,
    tokenizer: PreTrainedTokenizerBase,
    delta: dict[str, torch.Tensor],
) -> None:
    """Add or replace the part `name` in `run.export_default`. Its other parts stay, and all share one vocabulary."""
    folder = Path(run.export_default or "")
    parts = DialogueQADefaultConfig.from_pretrained(folder).parts if (folder / "config.json").exists() else {}
    shared = bool(parts.keys() - {name})
    if shared and load_tokenizer(str(folder)).get_vocab() != tokenizer.get_vocab():
        raise ValueError(f"The other parts in {folder} have another vocabulary. Export to a new folder.")
    # Every setting is stated, so that a later change of a default cannot change a saved model.
    parts[name] = {"base": run.model_name_or_path, "revision": run.model_revision, "options": config.settings()}
    with staged(folder) as staging:
        write_shell(parts, staging)
        for code in staging.glob("*.py"):  # the installed package serves this folder
            code.unlink()
        save_file(delta, staging / f"{name}.safetensors")
        if not shared:
            tokenizer.save_pretrained(staging)
            tokenizer.backend_tokenizer.save(str(staging / "tokenizer.json"), pretty=False)
