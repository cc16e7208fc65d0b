"""The `dialogue-qa` command's arguments. It stands outside the package so that --help need not wait for torch."""

import argparse
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="dialogue-qa", description="Ask about conversations, and reply from documents."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    ask = commands.add_parser("ask", help="answer questions about transcripts or chat exports")
    ask.description = "With no question given, reads one from each line of standard input, or prompts for them."
    ask.add_argument("files", nargs="+", metavar="FILE")
    ask.add_argument("-q", "--question", action="append", default=[], help="may be given several times")
    ask.add_argument("--questions", metavar="FILE", help="a file with a question on each line")

    reply = commands.add_parser("reply", help="chat about a help document")
    reply.description = "With no message given, reads one from each line of standard input, or prompts for them."
    reply.add_argument("document", metavar="DOCUMENT")
    reply.add_argument("-m", "--message", action="append", default=[], help="may be given several times")

    demo = commands.add_parser("demo", help="serve a page, to this machine only, for questions and replies")
    demo.add_argument("--port", type=int, help="by default, the first free one from 7860")

    publish = commands.add_parser("publish", help="upload a model's weights, tokenizer, code and card to the Hub")
    publish.add_argument("repo", metavar="REPO", help="such as your-name/dialogue-qa")
    publish.add_argument("--public", action="store_true", help="let anyone see the repository")

    for command in (ask, reply):
        command.add_argument("--read-all", action="store_true", help="read all of a long file, not its likeliest parts")
        command.add_argument("--json", action="store_true", help="print one JSON object on a line for each result")
    for command in (ask, reply, demo, publish):
        command.add_argument("--model", metavar="FOLDER", help="a saved model; by default, the shipped one")
    args = parser.parse_args(argv)
    if not 0 <= (getattr(args, "port", None) or 0) < 2**16:
        demo.error("--port must be from 1 to 65535")
    try:
        from modeling_quisg.commands import run

        return run(args)
    except KeyboardInterrupt:
        return 130
