"""Seconds for a reply with default settings, beside the same two models run plainly: fp32, every window, 6 beams.

python benchmarks/reply_speed.py SOURCE... [--data-dir DIR] [--turns 40]

Each turn is a call of its own, on a document that has not been prepared.
"""

import argparse
import time
from dataclasses import replace
from typing import Any

from transformers import pipeline

from modeling_quisg.training.sources import Source, load_examples


def seconds_each(qa: Any, examples: list[Any]) -> float:
    started = time.perf_counter()
    for example in examples:
        qa.model.part("reply").selector.members[0].prepared.clear()
        dialogue = [{"role": "agent" if m.from_agent else "user", "content": m.text} for m in example.history]
        qa(dialogue=dialogue, document=example.document.text, title=example.document.title)
    return (time.perf_counter() - started) / len(examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Source.parse)
    parser.add_argument("--data-dir")
    parser.add_argument("--turns", type=int, default=40)
    args = parser.parse_args()
    default = pipeline("dialogue-qa", handle_impossible_answer=False)
    plain = pipeline("dialogue-qa", handle_impossible_answer=False, dtype="float32", read_all=True)
    plain.model.part("reply").config.generation["num_beams"] = 6
    for qa in (default, plain):
        qa(dialogue="When do you open?", document="We open at nine.")  # loads the models
    for source in args.sources:
        examples = load_examples(replace(source, limit=args.turns), "dev", args.data_dir, grounded=True)
        ours, theirs = seconds_each(default, examples), seconds_each(plain, examples)
        print(f"{source.name}: {ours:.2f} s a reply, {theirs:.2f} s plainly, ratio {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
