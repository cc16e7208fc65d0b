"""CSV and TSV, and the column names that lists of JSON records share with them."""

import csv
import re
from collections.abc import Iterable
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

from ..dialogue import Turn, is_spoken, parse_lines
from .files import MAX_FILE_BYTES
from .line_formats import read_lines
from .plain import split_head

# Best first.
_SPEAKER = ("speaker", "speakername", "name", "author", "sender", "from", "participant", "user", "role")
_TEXT = ("text", "message", "utterance", "content", "transcript", "body")
_TIME = ("time", "timestamp", "starttime", "start", "date")
_HEADER_WITHIN = 50


class Columns(NamedTuple):
    speaker: int
    text: int
    time: int | None


def find_columns(names: Iterable[str]) -> Columns | None:
    plain = [re.sub(r"[\s_\ufeff-]", "", name).lower() for name in names]
    speaker, text, time = (
        next((plain.index(n) for n in kind if n in plain), None) for kind in (_SPEAKER, _TEXT, _TIME)
    )
    return None if speaker is None or text is None else Columns(speaker, text, time)


def read_table(text: str) -> list[Turn] | None:
    """The turns, if some delimiter gives a header row with a speaker and a text column."""
    for start, line in enumerate(islice(StringIO(text), _HEADER_WITHIN)):
        for delimiter in ",;\t|":
            header = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if (columns := find_columns(header)) and ": " not in line:
                above = "".join(islice(StringIO(text), start))
                if (
                    read_lines(above)
                    or sum(bool(t.speaker) for t in parse_lines("\n".join(split_head(above.split("\n"))))) > 1
                ):
                    return None  # somebody said these words
                return _read(text, start + 1, delimiter, header, columns)
    return None


def _read(text: str, skipped: int, delimiter: str, header: list[str], columns: Columns) -> list[Turn]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    lines = (line.rstrip(" \n") + "\n" for line in islice(StringIO(text), skipped, None))
    # Tables that people type, or that come from a document, use quotation marks only as such: "Soon" is no date.
    typed = delimiter == "|" or (delimiter == "\t" and re.search(r'\t"[^"\t\n]*"[^"\t\n]', text))
    quoting: Any = csv.QUOTE_NONE if typed else csv.QUOTE_MINIMAL
    rows = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    by_role = header[columns.speaker].strip().lower() == "role"
    turns = []
    try:
        for raw in rows:
            cells = [cell.strip() for cell in raw]
            if not any(cell.strip("-: ") for cell in cells) or find_columns(cells) == columns:
                continue  # an empty row, a rule, or the header again
            if any(cells[len(header) :]) or len(cells) <= max(columns.speaker, columns.text):
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            if by_role and not is_spoken(cells[columns.speaker]):
                continue
            time = cells[columns.time] if columns.time is not None and columns.time < len(cells) else ""
            turns.append(Turn(cells[columns.speaker] or None, cells[columns.text], time or None))
    except csv.Error as error:
        raise ValueError(
            f"line {rows.line_num + skipped} of its table is broken ({error}). Is the file cut short, or a cell that "
            f"holds {delimiter!r} or '\"' not in quotes?"
        ) from None
    return turns
