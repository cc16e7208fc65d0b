"""Results as HTML for the page. All text from a user or a file goes through `escape`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .terminal import origin_of

Result = dict[str, Any]
_TURNS_SHOWN = 2000  # of a longer conversation: its start, or the stretches around what is marked
_AROUND = 40
_CHARACTERS_SHOWN = 100_000  # on each side of what is marked

STYLE = """
.text-box { max-height: 62vh; overflow-y: auto; overflow-wrap: anywhere; white-space: pre-wrap; padding: .5em;
    border: 1px solid var(--border-color-primary); border-radius: 8px; }
.turn { padding: .25em .6em; border-left: 4px solid transparent; unicode-bidi: isolate; }
.turn.key { border-color: #3b82f6; background: #3b82f61f; }
.text-box mark, .text-box mark * { background: #fde047; color: #111 !important; border-radius: 3px; }
.aside { opacity: .75; font-size: .9em; }
.answer { font-size: 1.4em; font-weight: 600; overflow-wrap: anywhere; }
.fault { color: #dc2626 !important; }
.said { margin: .4em 20% .4em 0; padding: .5em .8em; border-radius: 10px; background: #3b82f61f; }
.said.user { margin: .4em 0 .4em 20%; background: #8888881f; }
"""


def escape(text: Any) -> str:
    """Beside HTML's own marks, those that Gradio's templates act on. Half an emoji cannot be sent as UTF-8."""
    return re.sub(r"""[&<>"'`${}@\\\ud800-\udfff]""", lambda match: f"&#{ord(match[0])};", str(text))


def fault(message: Any) -> str:
    return f'<p class="fault" role="alert">{escape(message)}</p>'


def answer(result: Result) -> str:
    text = result["answer"] or "The conversation does not say."
    return f'<div class="answer">{escape(text)}</div><div class="aside">{escape(origin_of(result))}</div>'


def conversation(turns: Sequence[Result], result: Result | None = None) -> str:
    """The turns, with the key utterances and the answer marked."""
    marked = [*result["evidence"], result["turn"]] if result and result["answer"] else []
    shown: Sequence[int] = range(min(len(turns), _TURNS_SHOWN))
    if marked and len(turns) > _TURNS_SHOWN:
        shown = sorted({i for turn in marked for i in range(turn - _AROUND, turn + _AROUND) if 0 <= i < len(turns)})

    def rows() -> Iterator[str]:
        for before, index in zip([-1, *shown], [*shown, len(turns)], strict=True):
            if index > before + 1:
                yield f'<div class="turn aside">… {index - before - 1:,} turns not shown …</div>'
            if index < len(turns):
                yield _turn(turns[index], index in marked, result if marked[-1:] == [index] else None)

    return f'<div class="text-box">{"".join(rows())}</div>'


def _turn(turn: Result, is_key: bool, result: Result | None) -> str:
    name = "" if turn["speaker"] is None else f"<b>{escape(turn['speaker'])}</b>"
    if result and result["start"] is None:
        name = f"<mark>{name}</mark>"
    time = "" if turn["time"] is None else f'<span class="aside">{escape(turn["time"])}</span> '
    return f'<div class="turn{" key" * is_key}">{time}{name and name + ": "}{_marked(turn["text"], result)}</div>'


def document(text: str, result: Result | None = None) -> str:
    return f'<div class="text-box">{_marked(text, result)}</div>'


def _marked(text: str, result: Result | None) -> str:
    start, end = (result["start"], result["end"]) if result and result["start"] is not None else (0, 0)
    first, last = max(start - _CHARACTERS_SHOWN, 0), end + _CHARACTERS_SHOWN
    mark = f"<mark>{escape(text[start:end])}</mark>" if end else ""
    return "…" * (first > 0) + escape(text[first:start]) + mark + escape(text[end:last]) + "…" * (last < len(text))


def chat(history: Sequence[Result]) -> str:
    """Messages with a `role` and `content`; the agent's also have their `score`."""

    def bubble(message: Result) -> str:
        sure = f'<div class="aside">{message["score"]:.0%} sure</div>' if "score" in message else ""
        text = message["content"] or "The document does not cover that."
        return f'<div class="said {message["role"]}">{escape(text)}{sure}</div>'

    return f'<div class="text-box">{"".join(map(bubble, history))}</div>' if history else ""
