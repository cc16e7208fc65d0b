"""Write a folder without ever leaving a good one half overwritten, and upload one to the Hub."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

_WEIGHTS = re.compile(r"model(?:-\d+-of-\d+)?\.safetensors(?:\.index\.json)?")
_UPLOADED = ["*.json", "*.safetensors", "*.py", "*.md", "*.txt", "*.model", "*.jinja"]


@contextmanager
def staged(folder: str | os.PathLike) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files replace those of `folder` only once all are written."""
    target = Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=target) as name:
        yield Path(name)
        weights = {file.name for file in Path(name).glob("model*.safetensors*")}
        stale = [
            file for file in target.iterdir() if weights and _WEIGHTS.fullmatch(file.name) and file.name not in weights
        ]
        for file in sorted(path for path in Path(name).rglob("*") if path.is_file()):
            destination = target / file.relative_to(name)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
        for file in stale:  # weights in another number of shards would be loaded in place of the new ones
            file.unlink()


def save_with_tokenizer(model: Any, tokenizer: Any, folder: str | os.PathLike, **kwargs: Any) -> None:
    with staged(folder) as staging:
        model.save_pretrained(staging, **kwargs)
        tokenizer.save_pretrained(staging)


def publish(
    model: Any,
    tokenizer: Any,
    repo_id: str,
    private: bool | None = None,
    token: str | bool | None = None,
    commit_message: str = "Upload model",
    revision: str | None = None,
    create_pr: bool = False,
) -> str:
    """Upload weights, tokenizer, code and card in one commit, and return the repository's address.

    A new repository is private unless `private=False`. The files are saved afresh, so that nothing else that lies in
    the model's folder, such as predictions, can go up.
    """
    api = HfApi(token=token)
    repo = api.create_repo(repo_id, private=private is not False, exist_ok=True)
    is_private = api.model_info(repo.repo_id).private
    if private is not False and not is_private:
        raise ValueError(f"{repo.repo_id} exists and is public. To publish there, pass private=False (or --public).")
    if private is False and is_private:
        raise ValueError(f"{repo.repo_id} exists and is private. Make it public on the Hub first, with its history.")
    with tempfile.TemporaryDirectory() as folder:
        save_with_tokenizer(model, tokenizer, folder)
        api.upload_folder(
            repo_id=repo.repo_id,
            folder_path=folder,
            allow_patterns=_UPLOADED,
            commit_message=commit_message,
            revision=revision,
            create_pr=create_pr,
        )
    return str(repo)
