"""Score sources through `pipeline("dialogue-qa")`, as users call it. Sources are given as to `run_qa.py`.

python benchmarks/accuracy.py --split test friendsqa molweni [--data-dir DIR] [--model FOLDER]
"""

import argparse
import json
from typing import Any

import numpy as np
from transformers import pipeline

from modeling_quisg import DEFAULT_MODEL, DialogueQAPipeline
from modeling_quisg.scoring import best_match
from modeling_quisg.training.calibration import RIGHT_F1
from modeling_quisg.training.metrics import score_questions
from modeling_quisg.training.sources import Source, load_examples


def calibration_error(scores: np.ndarray, right: np.ndarray, bins: int = 5) -> float:
    """Expected calibration error over bins of equal width."""
    places = np.minimum(scores * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, scores - right)).sum() / len(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Source.parse)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--data-dir")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--read-all", action="store_true")
    parser.add_argument("--keep-all", action="store_true", help="prune no token inside the encoder")
    args = parser.parse_args()
    qa = pipeline(
        "dialogue-qa", model=args.model, pipeline_class=DialogueQAPipeline, dtype=args.dtype, read_all=args.read_all
    )
    qa(question="Who?", dialogue="Ana: Me.")  # loads the model
    if args.keep_all:
        (qa.model.part("qa") if hasattr(qa.model, "part") else qa.model).config.keep_share = 1.0
    pooled: list[tuple[float, bool]] = []
    known: dict[Any, list[dict[str, Any]]] = {}  # Molweni-A asks Molweni's questions again
    for source in args.sources:
        examples = load_examples(source, args.split, args.data_dir)
        keys = [(example.question, tuple(example.turns)) for example in examples]
        new = [key for key in dict.fromkeys(keys) if key not in known]
        inputs = ({"question": question, "dialogue": [turn._asdict() for turn in turns]} for question, turns in new)
        known.update(zip(new, qa(inputs, top_k=2), strict=True))
        # An abstention comes first, and the answer that would be forced next.
        results = [known[key][-1 if source.force_answers and not known[key][0]["answer"] else 0] for key in keys]
        right = [best_match(r["answer"], e.golds)[1] >= RIGHT_F1 for r, e in zip(results, examples, strict=True)]
        pooled += (own := list(zip((result["score"] for result in results), right, strict=True)))
        error = calibration_error(*np.array(own).T)
        scores = score_questions(examples, results) | {"calibration_error": error}
        print(source.name, json.dumps({name: round(value, 3) for name, value in scores.items()}), flush=True)
    print(f"calibration error over all {len(pooled)} questions: {calibration_error(*np.array(pooled).T):.3f}")


if __name__ == "__main__":
    main()
