"""Ask a question about a file of `Name: text` lines: python examples/ask.py FILE QUESTION"""

import argparse
import json
from pathlib import Path

from transformers import pipeline

import modeling_quisg  # noqa: F401 (registers the pipeline)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a UTF-8 text file")
    parser.add_argument("question")
    args = parser.parse_args()
    result = pipeline("dialogue-qa")(question=args.question, dialogue=args.file.read_text(encoding="utf-8"))
    print(json.dumps(result, indent=2, ensure_ascii=False))
