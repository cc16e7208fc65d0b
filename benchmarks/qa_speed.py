"""Questions a second and accuracy on FriendsQA: our pipeline beside the removed `question-answering` pipeline.

The removed pipeline needs an environment of its own, with torch and transformers==4.57.6:

    python benchmarks/qa_speed.py --stock-python OTHER_ENV/bin/python [--data-dir DIR]
"""

import argparse
import json
import subprocess
import time
from itertools import groupby
from pathlib import Path
from typing import Any

from transformers import pipeline

from modeling_quisg.training.metrics import score_questions
from modeling_quisg.training.question_set import as_context
from modeling_quisg.training.sources import Source, load_examples


def time_ours(scenes: list[list[Any]]) -> dict[str, Any]:
    qa = pipeline("dialogue-qa")
    calls = [
        {"question": [example.question for example in scene], "dialogue": [turn._asdict() for turn in scene[0].turns]}
        for scene in scenes
    ]
    qa(question="Who?", dialogue="Ana: Me.")  # loads the model
    started = time.perf_counter()
    results = [result for call in calls for result in qa(**call, handle_impossible_answer=False)]
    return {"seconds": time.perf_counter() - started, "results": results}


def time_stock(scenes: list[list[Any]], python: str) -> dict[str, Any]:
    calls = [
        [{"question": example.question, "context": as_context(example).turns[0].text} for example in scene]
        for scene in scenes
    ]
    command = [python, str(Path(__file__).with_name("stock_peer.py"))]
    return json.loads(subprocess.check_output(command, input=json.dumps(calls), text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stock-python", required=True)
    parser.add_argument("--data-dir")
    parser.add_argument("--split", default="test")
    parser.add_argument("--every", type=int, default=10, help="use every nth scene")
    args = parser.parse_args()
    everything = load_examples(Source("friendsqa"), args.split, args.data_dir)
    scenes = [list(scene) for _, scene in groupby(everything, lambda example: id(example.turns))][:: args.every]
    examples = [example for scene in scenes for example in scene]
    runs = {"stock": time_stock(scenes, args.stock_python), "ours": time_ours(scenes)}
    print(f"{len(examples)} questions on {len(scenes)} scenes")
    for name, run in runs.items():
        scores = score_questions(examples, [{"evidence": [], **result} for result in run["results"]])
        speed, ratio = len(examples) / run["seconds"], runs["stock"]["seconds"] / run["seconds"]
        print(
            f"{name:6}{speed:6.2f} questions/s {ratio:5.1f}x   EM {scores['exact_match']:.1f}   F1 {scores['f1']:.1f}"
        )


if __name__ == "__main__":
    main()
