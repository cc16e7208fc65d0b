"""Peak memory while the pipeline streams questions, after each tenfold of them. It should stay flat.

python benchmarks/memory.py [--questions 10000] [--model FOLDER]
"""

import argparse
import time

import psutil
from transformers import pipeline

from modeling_quisg import DEFAULT_MODEL, DialogueQAPipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=10_000)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    args = parser.parse_args()
    qa = pipeline("dialogue-qa", model=args.model, pipeline_class=DialogueQAPipeline)
    inputs = ({"question": "Which room?", "dialogue": f"Ana: Room {number}."} for number in range(args.questions))
    process, peak, report_at, started = psutil.Process(), 0, 100, time.perf_counter()
    for done, _ in enumerate(qa(inputs), start=1):
        peak = max(peak, process.memory_info().rss)
        if done in (report_at, args.questions):
            print(f"{done:>7} questions  {peak / 2**20:6.0f} MiB  {time.perf_counter() - started:6.1f} s", flush=True)
            report_at *= 10


if __name__ == "__main__":
    main()
