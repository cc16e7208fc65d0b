"""Time and memory as a conversation grows tenfold, from an exported file to the answers. It needs Linux.

python benchmarks/scaling.py --meetings FILE [--data-dir DIR] [--words 10000 100000 1000000]

Each conversation is the file's meetings in a row, repeated if need be, and is asked the first meeting's questions.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Any

from systems import peak_bytes
from transformers import pipeline

from modeling_quisg import read_dialogue
from modeling_quisg.dialogue import Turn
from modeling_quisg.scoring import best_match


def measure(path: Path, questions: list[tuple[str, list[str]]]) -> dict[str, Any]:
    qa = pipeline("dialogue-qa")
    qa(question="Who?", dialogue="Ana: Me.")  # loads the model
    clock = [time.perf_counter()]
    turns = read_dialogue(path)
    clock.append(time.perf_counter())
    qa(question=questions[0][0], dialogue=turns)
    clock.append(time.perf_counter())
    f1 = sum(best_match(qa(question=question, dialogue=turns)["answer"], golds)[1] for question, golds in questions)
    return {
        "turns": len(turns),
        "reading the file, s": round(clock[1] - clock[0], 2),
        "first question, s": round(clock[2] - clock[1], 2),
        "further question, s": round((time.perf_counter() - clock[2]) / len(questions), 2),
        "peak MiB": peak_bytes() // 2**20,
        "F1": round(100 * f1 / len(questions), 1),
    }


def joined(examples: list[Any], words: int) -> list[Turn]:
    """The examples' dialogues in a row, repeated if need be, up to that many words."""
    dialogues = {id(example.turns): example.turns for example in examples}.values()
    turns, source = [], cycle(turn for dialogue in dialogues for turn in dialogue)
    while words > 0:
        turns.append(next(source))
        words -= len(turns[-1].text.split())
    return turns


def write_chat(path: Path, turns: list[Turn]) -> None:
    path.write_text("".join(f"[02/01/2026, 09:30:00] {turn.speaker}: {turn.text}\n" for turn in turns), "utf-8")


def main() -> None:
    # Not at the top, where the measured processes would load the training libraries too.
    from modeling_quisg.training.sources import Source, load_examples

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meetings", required=True)
    parser.add_argument("--data-dir")
    parser.add_argument("--words", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    args = parser.parse_args()
    examples = load_examples(Source(args.meetings), "dev", args.data_dir)
    questions = [(example.question, example.golds) for example in examples if example.turns is examples[0].turns]
    for size in args.words:
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            write_chat(path := Path(folder, "chat.txt"), joined(examples, size))
            print(json.dumps({"words": size, **pool.apply(measure, (path, questions))}), flush=True)


if __name__ == "__main__":
    main()
