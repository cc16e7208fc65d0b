"""Results as text for a terminal. Whatever came from a file is made harmless first."""

import re
from collections.abc import Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHOWN = 160  # characters of a neighbouring turn, and on each side of an answer


def printable(text: Any) -> str:
    """On one line, without control characters or changes of writing direction."""
    return _CONTROL.sub("\ufffd", re.sub(r"\s+", " ", str(text)))


def _marked(text: str, colour: bool) -> str:
    return f"\x1b[1;7m{printable(text)}\x1b[0m" if colour else f"[[{printable(text)}]]"


def _start_of(text: str) -> str:
    return printable(text[:_SHOWN]) + "…" * (len(text) > _SHOWN)


def origin_of(result: dict[str, Any]) -> str:
    """How sure an answer is, who said it and when. The caller makes it harmless."""
    known = [(word, result[key]) for word, key in (("said by", "speaker"), ("at", "time")) if result[key] is not None]
    return ", ".join([f"{result['score']:.0%} sure", *(f"{word} {value}" for word, value in known)])


def show_answer(result: dict[str, Any], turns: Sequence[dict[str, Any]], name_file: bool, colour: bool) -> str:
    """The answer, its confidence and origin, and its turn between the two around it."""
    lines = [printable(result["question"])]
    if not result["answer"]:
        return "\n".join([*lines, f"  The conversation does not say. ({result['score']:.0%} sure)", ""])
    origin = origin_of(result) + (f", in {result['file']}" if name_file else "")
    lines += [f"  {printable(result['answer'])}", f"  {printable(origin)}", ""]
    for index in range(max(result["turn"] - 1, 0), min(result["turn"] + 2, len(turns))):
        speaker, text = turns[index]["speaker"], turns[index]["text"]
        name, said = printable(speaker), _start_of(text)
        if index == result["turn"] and result["start"] is None:
            name = _marked(speaker, colour)
        elif index == result["turn"]:
            before = "…" * (result["start"] > _SHOWN) + printable(text[: result["start"]][-_SHOWN:])
            said = before + _marked(result["answer"], colour) + _start_of(text[result["end"] :])
        lines.append(f"    {'' if speaker is None else name + ': '}{said}")
    return "\n".join([*lines, ""])


def show_reply(result: dict[str, Any], colour: bool) -> str:
    if not result["answer"]:
        return f"The document does not cover that. ({result['score']:.0%} sure)\n"
    return (
        f"{printable(result['answer'])}\n  {result['score']:.0%} sure, from: {_marked(result['grounding'], colour)}\n"
    )
