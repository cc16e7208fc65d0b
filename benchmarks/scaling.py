"""Time and memory as a conversation grows tenfold, from an exported file to the answers. It needs Linux.

python benchmarks/scaling.py --meetings FILE [--data-dir DIR] [--words 10000 100000 1000000]

Each conversation starts with the meeting that it is asked about. The file's other meetings follow, repeated if need be.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from systems import peak_bytes
from transformers import pipeline

from modeling_quisg import read_dialogue
from modeling_quisg.dialogue import Turn
from modeling_quisg.scoring import best_match

Questions = list[tuple[str, list[str]]]  # each with its right answers


def measure(chats: list[tuple[Path, Questions]]) -> dict[str, Any]:
    qa = pipeline("dialogue-qa")
    qa(question="Who?", dialogue="Ana: Me.")  # loads the model
    seconds: dict[str, list[float]] = defaultdict(list)

    def timed(name: str, function: Callable[..., Any], **arguments: Any) -> Any:
        started = time.perf_counter()
        result = function(**arguments)
        seconds[name].append(time.perf_counter() - started)
        return result

    f1 = []
    for path, questions in chats:
        turns = timed("reading the file, s", read_dialogue, path=path)
        timed("first question, s", qa, question=questions[0][0], dialogue=turns)
        for question, golds in questions:
            answer = timed("further question, s", qa, question=question, dialogue=turns)["answer"]
            f1.append(best_match(answer, golds)[1])
        qa.model.part("qa").prepared.clear()  # so that the peak is that of one conversation
    means = {name: round(fmean(own), 2) for name, own in seconds.items()}
    return {"questions": len(f1), **means, "peak MiB": peak_bytes() // 2**20, "F1": round(100 * fmean(f1), 1)}


def joined(meetings: list[list[Any]], words: int) -> list[Turn]:
    """The meetings, each given by its examples, in a row and repeated if need be, up to that many words."""
    turns, source = [], cycle(turn for examples in meetings for turn in examples[0].turns)
    while words > 0:
        turns.append(next(source))
        words -= len(turns[-1].text.split())
    return turns


def write_chat(path: Path, turns: list[Turn]) -> None:
    path.write_text("".join(f"[02/01/2026, 09:30:00] {turn.speaker}: {turn.text}\n" for turn in turns), "utf-8")


def main() -> None:
    # Not at the top, where the measured processes would load the training libraries too.
    from speed import by_dialogue

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meetings", required=True)
    parser.add_argument("--data-dir")
    parser.add_argument("--words", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--every-meeting", type=int, default=4, help="ask the questions of every nth meeting")
    args = parser.parse_args()
    meetings = by_dialogue(args.meetings, args.data_dir)
    for size in args.words:
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            chats = []
            for first in range(0, len(meetings), args.every_meeting):
                write_chat(path := Path(folder, f"{first}.txt"), joined(meetings[first:] + meetings[:first], size))
                chats.append((path, [(example.question, example.golds) for example in meetings[first]]))
            print(json.dumps({"words": size, **pool.apply(measure, (chats,))}), flush=True)


if __name__ == "__main__":
    main()
