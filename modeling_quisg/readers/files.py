"""A file's content, within limits."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector

MAX_FILE_BYTES = 250 * 2**20
PDF, ZIP = b"%PDF-", b"PK\x03\x04"


@contextmanager
def naming_the_file(path: str | os.PathLike) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).rstrip('.')}.") from error


def read_content(path: str | os.PathLike) -> str | bytes:
    """The bytes of a PDF or DOCX, or the text of anything else, with its lines ending in "\\n"."""
    with open(path, "rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
    if too_large or len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    if data.startswith((PDF, ZIP)):
        return data
    declared = EncodingDetector.find_declared_encoding(data, is_html=True) if data.lstrip()[:1] == b"<" else None
    declared = None if declared in ("iso-8859-1", "latin1", "us-ascii") else declared  # browsers read Windows-1252
    text = UnicodeDammit(data, user_encodings=["utf-8", declared or "windows-1252"]).unicode_markup if data else ""
    start = (text or "")[:10_000].rstrip("\x00")
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start)) > max(len(start) // 25, 2):
        raise ValueError("it is binary: not text, DOCX or PDF")
    # Terminal colours, padding and a code fence around it all are what copying leaves, not what anyone said.
    text = re.sub(r"\x1b\[[\d;]{0,20}m|[\x00\x1a]", "", re.sub(r"\r{1,2}\n|\r", "\n", text or "")).removeprefix(
        "\ufeff"
    )
    if text.startswith("```") and text.count("```") == 2 and text.rstrip().endswith("```"):
        text = text.rstrip()[:-3].partition("\n")[2]
    if not text.strip():
        raise ValueError("it is empty")
    return unicodedata.normalize("NFC", text)
