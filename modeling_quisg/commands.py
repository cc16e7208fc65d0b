"""What the `dialogue-qa` command does. Its arguments are in `dialogue_qa.py`."""

import importlib.util
import json
import logging
import os
import signal
import socket
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator

import huggingface_hub.utils
import transformers
from huggingface_hub.errors import HTTPError
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer

from . import DEFAULT_MODEL, DialogueQAPipeline
from .readers import read_dialogue, read_document
from .readers.files import naming_the_file, read_content
from .terminal import printable, show_answer, show_reply


def run(args: Namespace) -> int:
    """Run a command, and return its exit status. Bad input gets one line on standard error."""
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.enable_progress_bars()  # the first download does take a while
    try:
        {"ask": _ask, "reply": _reply, "demo": _demo, "publish": _publish}[args.command](args)
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, ValueError, HTTPError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        print(f"dialogue-qa: {printable(named or error)}", file=sys.stderr)
        return 1
    finally:
        logging.disable(logging.NOTSET)
    return 0


def _load(folder: str | None) -> DialogueQAPipeline:
    model = AutoModel.from_pretrained(folder or DEFAULT_MODEL, trust_remote_code=False)
    return DialogueQAPipeline(model, AutoTokenizer.from_pretrained(folder or DEFAULT_MODEL, trust_remote_code=False))


def _load_to_answer(folder: str | None) -> DialogueQAPipeline:
    """In the device's fastest precision, which a default model takes by itself."""
    qa = _load(folder)
    if hasattr(qa.model, "set_base_dtype"):
        qa.model.set_base_dtype()
    return qa


def _typed(prompt: str) -> Iterator[str]:
    """The lines of standard input that are not blank, prompted for if a person is typing."""
    while True:
        if sys.stdin.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line := line.removeprefix("\ufeff").strip():
            yield line


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    tqdm.write(text.encode(encoding, "replace").decode(encoding), sys.stdout)
    sys.stdout.flush()


def _in_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _ask(args: Namespace) -> None:
    dialogues = {file: read_dialogue(file) for file in args.files}
    given = list(args.question)
    if args.questions:
        with naming_the_file(args.questions):
            if isinstance(content := read_content(args.questions), bytes):
                raise ValueError("questions must be in a text file")
        given += [line.strip() for line in content.split("\n") if line.strip()]
    qa = _load_to_answer(args.model)
    for questions in [given] if given else ([question] for question in _typed("Question (Ctrl-D to stop): ")):
        with tqdm(total=len(questions) * len(dialogues), desc="Reading", leave=False, disable=None) as progress:
            streams = [
                qa(question=iter(questions), dialogue=turns, read_all=args.read_all) for turns in dialogues.values()
            ]
            for question, *results in zip(questions, *streams, strict=True):
                found = [(result, file) for result, file in zip(results, dialogues, strict=True) if result["answer"]]
                # That no file answers is only as sure as the least sure of them.
                silent = min(results, key=lambda result: result["score"]), None
                result, file = max(found, key=lambda pair: pair[0]["score"], default=silent)
                result = {"question": question, "file": file, **result}
                turns, several = dialogues.get(file, []), len(dialogues) > 1
                _print(json.dumps(result) if args.json else show_answer(result, turns, several, _in_colour()))
                progress.update(len(dialogues))


def _reply(args: Namespace) -> None:
    document, qa, history = read_document(args.document), _load_to_answer(args.model), []
    for message in args.message or _typed("You (Ctrl-D to stop): "):
        history.append({"role": "user", "content": message})
        result = qa(dialogue=history, document=document, read_all=args.read_all)
        history.append({"role": "assistant", "content": result["answer"]})
        _print(json.dumps({"message": message, **result}) if args.json else show_reply(result, _in_colour()))


def _demo(args: Namespace) -> None:
    if not importlib.util.find_spec("gradio"):
        raise ValueError('the page needs Gradio: run `pip install ".[demo]"` in the checkout.')
    if args.port:
        socket.create_server(("127.0.0.1", args.port)).close()  # a port in use is named before the model loads
    for name in {"SIGTERM", "SIGHUP"} & {*dir(signal)}:  # to end as Ctrl-C does, so that the uploads are deleted
        signal.signal(getattr(signal, name), signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="dialogue-qa-") as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads  # Gradio reads it when imported
        from .demo import launch

        qa = _load_to_answer(args.model)
        if hasattr(qa.model, "part"):
            qa.model.part("qa")  # so that the first download shows its progress here
        print(f"Open {launch(qa, args.port).local_url} (Ctrl-C to stop)", flush=True)
        while True:
            time.sleep(60)


def _publish(args: Namespace) -> None:
    print(_load(args.model).push_to_hub(args.repo, private=not args.public))
