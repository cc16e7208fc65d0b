"""Speed, memory and F1 of our pipeline and of its peers, on the same questions and threads. It needs Linux.

The peers run in an environment of their own, with torch, transformers==4.57.6, onnx and onnxruntime:

    python benchmarks/speed.py --peer-python OTHER_ENV/bin/python --data-dir DIR --meetings FILE --chats FILE
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path
from statistics import fmean, median
from typing import Any

from modeling_quisg.scoring import best_match
from modeling_quisg.training.examples import Example
from modeling_quisg.training.question_set import as_context
from modeling_quisg.training.sources import Source, load_examples

Calls = list[list[Example]]


def by_dialogue(data: str | None, data_dir: str | None) -> Calls:
    examples = load_examples(Source.parse(data), "dev", data_dir) if data else []
    return [list(own) for _, own in groupby(examples, lambda example: id(example.turns))]


def workloads(args: argparse.Namespace) -> dict[str, Calls]:
    work = {
        "scenes": by_dialogue("friendsqa", args.data_dir)[:: args.every_scene] if args.every_scene else [],
        "meetings": by_dialogue(args.meetings, args.data_dir)[:: args.every_meeting],
        "one question": [[example] for chat in by_dialogue(args.chats, args.data_dir) for example in chat[:2]],
    }
    return {name: calls for name, calls in work.items() if calls}


def run(system: str, calls: Calls, abstain: bool, args: argparse.Namespace) -> dict[str, Any]:
    """Each run is a process of its own, so that it starts cold and its memory is its own."""
    plain = [
        {
            "questions": [example.question for example in call],
            "turns": [turn._asdict() for turn in call[0].turns],
            "context": as_context(call[0]).turns[0].text,
            "abstain": abstain,
        }
        for call in calls
    ]
    python = sys.executable if system == "ours" else args.peer_python
    command = [python, str(Path(__file__).with_name("systems.py")), system, args.onnx_dir]
    started = time.time()
    output = subprocess.check_output(
        command, input=json.dumps(plain), text=True, env=os.environ | {"OMP_NUM_THREADS": str(args.threads)}
    )
    found = json.loads(output.splitlines()[-1])
    return found | {"cold_start": found["first_answer"] - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--peers", nargs="*", default=["stock", "onnx"], choices=["stock", "onnx"])
    parser.add_argument("--onnx-dir", default="runs/onnx", help="where the exported peer is kept")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--data-dir")
    parser.add_argument("--meetings", help="a file of questions about long dialogues; a dialogue's make one call")
    parser.add_argument("--chats", help="a file of questions about short dialogues; each makes one call")
    parser.add_argument("--every-scene", type=int, default=10, help="use every nth scene of FriendsQA dev; 0 for none")
    parser.add_argument("--every-meeting", type=int, default=1)
    args = parser.parse_args()
    if "onnx" in args.peers:
        run("onnx", [], False, args)  # exports the model
    print("| work | system | questions a second | ours is | median call, s | cold start, s | peak MiB | F1 |")
    print("|---|---|---|---|---|---|---|---|")
    for name, calls in workloads(args).items():
        examples = [example for call in calls for example in call]
        runs = {system: run(system, calls, name != "scenes", args) for system in ("ours", *args.peers)}
        for system, own in runs.items():
            f1 = 100 * fmean(best_match(a, e.golds or [])[1] for a, e in zip(own["answers"], examples, strict=True))
            seconds = sum(own["seconds"])
            print(
                f"| {name} ({len(examples)}) | {system} | {len(examples) / seconds:.3g} "
                f"| {seconds / sum(runs['ours']['seconds']):.1f}x | {median(own['seconds']):.3g} "
                f"| {own['cold_start']:.1f} | {own['peak'] / 2**20:.0f} | {f1:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
