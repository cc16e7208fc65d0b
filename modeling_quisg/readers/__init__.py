"""Exported files to turns and to plain text. Formats are told apart by content; `docs/formats.md` lists them."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Any

from ..dialogue import Turn
from .documents import document_text, is_html
from .files import naming_the_file, read_content
from .json_exports import looks_like_json, read_json
from .line_formats import read_lines
from .plain import read_plain
from .subtitles import read_subtitles
from .tables import read_table

MAX_TURNS = 2_000_000
MAX_JSON_PARTS = 5_000_000


def read_dialogue(path: str | os.PathLike) -> list[dict[str, Any]]:
    """The turns of a transcript or chat export, as `{"speaker", "text", "time"}` dicts.

    Raises `ValueError`, naming the file and the cause, if it is empty, damaged, too large or of an unknown layout.
    """
    with naming_the_file(path):
        content = read_content(path)
        text = document_text(content) if isinstance(content, bytes) or is_html(content) else content
        text = text.replace("\u00a0", " ")  # copied from a web page, no-break spaces would hide stamps and tags
        _refuse_too_many(text)
        turns = [turn for turn in _turns(text, Path(path)) if turn.text.strip()]
        if not 0 < len(turns) <= MAX_TURNS:
            raise ValueError(f"it has more than {MAX_TURNS:,} turns" if turns else "nobody says anything in it")
        return [turn._replace(text=turn.text.strip())._asdict() for turn in turns]


def _refuse_too_many(text: str) -> None:
    """By counts that take no parsing, and so next to no time or memory."""
    if looks_like_json(text):
        if text.count("{") + text.count("[") > MAX_JSON_PARTS:
            raise ValueError(f"it has more than {MAX_JSON_PARTS:,} JSON objects and lists")
    elif (lines := text.count("\n")) > 3 * MAX_TURNS:
        raise ValueError(f"it has more than {3 * MAX_TURNS:,} lines")
    elif lines >= MAX_TURNS and any(islice(re.finditer(r"\S.*", text), MAX_TURNS, None)):
        raise ValueError(f"it has more than {MAX_TURNS:,} lines that are not blank")


def _turns(text: str, path: Path) -> list[Turn]:
    if looks_like_json(text):
        return read_json(text, path)
    for reader in (read_subtitles, read_table, read_lines):
        if (turns := reader(text)) is not None:
            return turns
    return read_plain(text)


def read_document(path: str | os.PathLike) -> str:
    """The text of a help document (text, Markdown, HTML, DOCX or PDF) in reading order, without markup."""
    with naming_the_file(path):
        if not (text := document_text(read_content(path))).strip():
            raise ValueError("it has no text")
        return text
