"""Runs under transformers 4.57.6: answers the calls on standard input with the removed pipeline at its defaults."""

import json
import sys
import time

from transformers import pipeline

if __name__ == "__main__":
    qa = pipeline("question-answering", model="deepset/roberta-base-squad2")
    calls = json.load(sys.stdin)
    qa(question="Who?", context="Ana: Me.")
    started = time.perf_counter()
    answers = [qa(call) for call in calls]
    seconds = time.perf_counter() - started
    results = [{"answer": r["answer"]} for found in answers for r in (found if isinstance(found, list) else [found])]
    json.dump({"seconds": seconds, "results": results}, sys.stdout)
