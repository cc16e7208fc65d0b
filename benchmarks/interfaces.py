"""Seconds for each feature through each interface, on a small and a large input. It needs Chromium.

python benchmarks/interfaces.py --meetings FILE --pages FILE [--data-dir DIR] [--only readers pipeline ...]

The conversations are the file's meetings in a row, and the documents the other's pages in a row.
"""

import argparse
import csv
import html
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import expect, sync_playwright
from scaling import joined, write_chat
from speed import by_dialogue
from transformers import pipeline

from modeling_quisg import demo, read_dialogue, read_document
from modeling_quisg.training.sources import Source, load_examples

CONVERSATION_WORDS, DOCUMENT_WORDS = (300, 100_000), (500, 50_000)
_CALLS = 5
Row = tuple[str, float]


@dataclass
class Inputs:
    """One size of everything, as files in `folder`."""

    folder: Path
    questions: list[str]
    requests: list[str]

    def __getitem__(self, name: str) -> str:
        return str(self.folder / name)


def write_inputs(folder: Path, size: int, meetings: list[list[Any]], replies: list[Any]) -> Inputs:
    folder.mkdir()
    turns = joined(meetings, CONVERSATION_WORDS[size])
    write_chat(folder / "chat.txt", turns)
    cues = (f"00:00:01.000 --> 00:00:02.000\n<v {turn.speaker}>{html.escape(turn.text)}\n" for turn in turns)
    (folder / "chat.vtt").write_text("\n".join(["WEBVTT\n", *cues]), encoding="utf-8")
    (folder / "chat.json").write_text(json.dumps([{"speaker": turn.speaker, "text": turn.text} for turn in turns]))
    with (folder / "chat.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("speaker", "text"), *((turn.speaker, turn.text) for turn in turns)])
    texts = dict.fromkeys(example.document.text for example in replies)
    source, lines, words = cycle([line for text in texts for line in text.splitlines() if line.strip()]), [], 0
    while words < DOCUMENT_WORDS[size]:
        lines.append(next(source))
        words += len(lines[-1].split())
    (folder / "help.md").write_text("\n\n".join(["# Help", *lines]), encoding="utf-8")
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    (folder / "help.html").write_text(f"<html><body>{paragraphs}</body></html>", encoding="utf-8")
    openings = [*dict.fromkeys(m.text for example in replies for m in example.history[:2] if not m.from_agent)]
    return Inputs(folder, [example.question for example in meetings[0][: _CALLS + 1]], openings[: _CALLS + 1])


def seconds(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    started = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - started


def python(*arguments: str) -> float:
    return seconds(subprocess.run, [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def first_and_further(name: str, times: list[float]) -> Iterator[Row]:
    yield f"first {name}", times[0]
    yield f"further {name}, median", median(times[1:])


@cache
def loaded() -> Any:
    qa = pipeline("dialogue-qa")
    qa([{"question": "Who?", "dialogue": "Ana: Me."}, {"dialogue": "When do you open?", "document": "We open at 9."}])
    return qa


def forgetful() -> Any:
    """The pipeline with its models loaded and no text prepared."""
    qa = loaded()
    for model in (qa.model.part("qa"), *qa.model.part("reply").selector.members):
        model.prepared.clear()
    return qa


def readers(inputs: Inputs) -> Iterator[Row]:
    for name in ("chat.txt", "chat.vtt", "chat.json", "chat.csv", "help.md", "help.html"):
        yield name, seconds(read_dialogue if name.startswith("chat") else read_document, inputs[name])


def in_pipeline(inputs: Inputs) -> Iterator[Row]:
    qa, turns, page = forgetful(), read_dialogue(inputs["chat.txt"]), read_document(inputs["help.md"])
    yield from first_and_further("question", [seconds(qa, question=q, dialogue=turns) for q in inputs.questions])
    forced = {"document": page, "handle_impossible_answer": False}
    yield from first_and_further("reply", [seconds(qa, dialogue=request, **forced) for request in inputs.requests])


def remote_code(inputs: Inputs) -> Iterator[Row]:
    saved = inputs.folder.with_name("saved")
    if not saved.exists():
        loaded().save_pretrained(saved)
    program = (
        "import json, sys; from transformers import pipeline; folder, file, question = sys.argv[1:]; "
        "qa = pipeline('dialogue-qa', model=folder, trust_remote_code=True); "
        "qa(question=question, dialogue=json.load(open(file)))"
    )
    yield "cold start to an answer", python("-c", program, str(saved), inputs["chat.json"], inputs.questions[0])


def command_line(inputs: Inputs) -> Iterator[Row]:
    command = "-m", "modeling_quisg"
    yield "`ask`, from a cold start", python(*command, "ask", inputs["chat.txt"], "-q", inputs.questions[0])
    yield "`reply`, from a cold start", python(*command, "reply", inputs["help.md"], "-m", inputs.requests[0])


def in_page(inputs: Inputs) -> Iterator[Row]:
    server = demo.launch(forgetful())
    expect.set_options(timeout=300_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(str(server.local_url))

        def drop(box: str, name: str, shown: str) -> None:
            page.locator(f"#{box} input[type=file]").set_input_files(inputs[name])
            page.wait_for_function(f"document.querySelector('#{shown} .text-box')", timeout=300_000)

        def send(box: str, text: str, shown: str) -> None:
            page.locator(f"#{box} :is(input, textarea)").fill(text)
            page.keyboard.press("Enter")
            page.wait_for_function(f"document.querySelector('{shown}')", timeout=300_000)

        expect(page.locator("#question")).to_be_visible()
        yield "showing a transcript", seconds(drop, "transcript", "chat.txt", "conversation")
        yield "first question", seconds(send, "question", inputs.questions[0], "#answer .answer")
        page.get_by_role("tab", name="Chat with a document").click()
        yield "showing a document", seconds(drop, "help-document", "help.md", "document")
        yield "first reply", seconds(send, "message", inputs.requests[0], "#chat .agent")
    server.close()


def scripts(args: argparse.Namespace, folder: Path, count: int) -> Iterator[Row]:
    """Whole runs from the default, each with its loading and saving."""
    for script, data in (("run_qa", args.meetings), ("run_generation", args.pages)):
        source = json.dumps({"data": data, "limit": count, "crop_tokens": [150, 300]})
        common = ["-m", f"modeling_quisg.training.{script}", "--model_name_or_path", "default", "--use_cpu"]
        common += ["--data_dir", args.data_dir] if args.data_dir else []
        steps = {
            "training": [
                "--do_train",
                "--train_data",
                source,
                "--num_train_epochs",
                "1",
                "--lora_rank",
                "16",
                "--bf16",
            ],
            "evaluation": ["--do_eval", "--eval_data", source],
        }
        for name, flags in steps.items():
            yield f"`{script}.py`, {name}", python(*common, *flags, "--output_dir", str(folder / script / name))


def share_outside_the_encoder(data_dir: str | None) -> float:
    """Over every tenth scene of FriendsQA dev, a scene in one call."""
    qa, clock = forgetful(), []
    reader = qa.model.part("qa").reader
    reader.register_forward_pre_hook(lambda *_: clock.append(-time.perf_counter()))
    reader.register_forward_hook(lambda *_: clock.append(time.perf_counter()))
    scenes = by_dialogue("friendsqa", data_dir)[5::10]
    calls = [{"question": [e.question for e in own], "dialogue": [t._asdict() for t in own[0].turns]} for own in scenes]
    total = sum(seconds(qa, **call) for call in calls)
    return 1 - sum(clock) / total


def main() -> None:
    timed = {"readers": readers, "pipeline": in_pipeline, "remote": remote_code, "cli": command_line, "page": in_page}
    parts = [*timed, "scripts", "share"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meetings", required=True)
    parser.add_argument("--pages", required=True)
    parser.add_argument("--data-dir")
    parser.add_argument("--only", nargs="+", default=parts, choices=parts)
    parser.add_argument("--examples", type=int, nargs=2, default=[8, 64], help="of a small and a large script run")
    args = parser.parse_args()
    meetings = by_dialogue(args.meetings, args.data_dir)
    replies = load_examples(Source(args.pages), "train", args.data_dir, grounded=True)
    print("| interface | work | small, s | large, s |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        sizes = [write_inputs(Path(root, str(size)), size, meetings, replies) for size in (0, 1)]
        for name in (name for name in args.only if name != "share"):
            small, large = (
                list(scripts(args, inputs.folder, count) if name == "scripts" else timed[name](inputs))
                for inputs, count in zip(sizes, args.examples, strict=True)
            )
            for (work, short), (_, long) in zip(small, large, strict=True):
                print(f"| {name} | {work} | {short:.2f} | {long:.2f} |", flush=True)
    if "share" in args.only:
        print(f"\noutside the encoder: {share_outside_the_encoder(args.data_dir):.1%} of a question's time")


if __name__ == "__main__":
    main()
