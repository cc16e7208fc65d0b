"""The `dialogue-qa` command."""

import argparse
import sys
from collections.abc import Sequence

from huggingface_hub.errors import HTTPError
from transformers import AutoModel

from . import DEFAULT_MODEL


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dialogue-qa")
    publish = parser.add_subparsers(dest="command", required=True).add_parser(
        "publish", help="upload a model's weights, tokenizer, code and card to the Hugging Face Hub"
    )
    publish.add_argument("repo", help="such as your-name/dialogue-qa")
    publish.add_argument("--model", default=DEFAULT_MODEL, metavar="FOLDER", help="by default, the shipped model")
    publish.add_argument("--public", action="store_true", help="let anyone see the repository")
    args = parser.parse_args(argv)
    try:
        model = AutoModel.from_pretrained(args.model, trust_remote_code=False)
        if not hasattr(model.config, "model_reference"):
            raise ValueError(f"{args.model} holds a {model.config.model_type!r}, which is not a dialogue-qa model.")
        print(model.push_to_hub(args.repo, private=not args.public))
    except (OSError, ValueError, HTTPError) as error:
        print("dialogue-qa:", *str(error).split(), file=sys.stderr)
        return 1
    return 0
