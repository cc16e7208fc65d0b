"""Any document's content to plain text."""

import re
import zipfile
import zlib
from collections import Counter
from io import BytesIO
from typing import Any

from lxml.etree import XMLSyntaxError, strip_tags
lazy import docx  # this and pypdf would add a twentieth to every start
lazy import pypdf
lazy from docx.oxml.ns import qn

from .files import PDF
from .markup import RAISED, html_text, markdown_text, with_raised_digits

MAX_UNPACKED_BYTES = 250 * 2**20
_BLOCK_TAG = re.compile(r"<(?:!doctype|html|body|head|main|article|section|div|p|h[1-6]|ul|ol|table)[\s>]", re.I)
_MARGIN_LINES = 2  # how far from a page's top or bottom a running header or footer can stand
_PAGE_NUMBER = re.compile(r"(?:page )?-? ?(\d+) ?-?(?: ?(?:of|/) ?\d+)?", re.IGNORECASE)


def is_html(text: str) -> bool:
    """It opens with a tag, and one that is never closed is a nickname in an IRC log."""
    start = text.lstrip()[:5000]
    nickname = re.match(r"<([^\s<>!]{1,40})> ", start)
    is_log = nickname and not _BLOCK_TAG.match(start) and f"</{nickname[1]}>" not in text
    return start.startswith("<") and not is_log and bool(_BLOCK_TAG.search(start))


def document_text(content: str | bytes) -> str:
    if isinstance(content, bytes):
        return _pdf_text(content) if content.startswith(PDF) else _docx_text(content)
    has_markdown_headings = re.search(r"^#{1,6} ", content, re.MULTILINE) and "<html" not in content[:5000].lower()
    return html_text(content) if is_html(content) and not has_markdown_headings else markdown_text(content)


def _docx_text(data: bytes) -> str:
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            if "word/document.xml" not in archive.namelist():
                raise ValueError("it is a zip archive, and not a DOCX. Unpack it, and pass a file from inside")
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        document = docx.Document(BytesIO(data))
    except (EOFError, KeyError, XMLSyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it is a DOCX that is damaged or cut short ({error})") from error
    # python-docx passes over tracked insertions, content controls and fields unless they are unwrapped.
    strip_tags(
        document.element.body,
        *(qn(f"w:{tag}") for tag in ("ins", "moveTo", "sdt", "sdtContent", "fldSimple", "smartTag")),
    )
    struck = "w:rPr/*[self::w:strike or self::w:dstrike][not(@w:val='0' or @w:val='false' or @w:val='off')]"
    for run in document.element.body.xpath(f".//w:r[{struck}]"):
        run.getparent().remove(run)
    for text in document.element.body.xpath(".//w:r[w:rPr/w:vertAlign/@w:val='superscript']/w:t[1]"):
        text.text = RAISED + (text.text or "")
    lines, after_table = [], False
    for block in document.iter_inner_content():
        if own := [line for line in _docx_lines(block) if line.strip()]:
            is_table = hasattr(block, "rows")
            lines += ["", *own] if is_table and after_table else own  # so that each table keeps its own header
            after_table = is_table
    return with_raised_digits("\n".join(lines))


def _docx_lines(block: Any) -> list[str]:
    if not hasattr(block, "rows"):
        return [block.text]
    # A merged cell is listed once for each column that it spans.
    rows = (dict.fromkeys(row.cells) for row in block.rows)
    cells = (
        [" ".join(x for part in cell.iter_inner_content() for x in _docx_lines(part)) for cell in row] for row in rows
    )
    return [" | ".join(" ".join(cell.split()) for cell in row) for row in cells]


def _pdf_text(data: bytes) -> str:
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(BytesIO(data)).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise ValueError("it is a PDF that needs a password") from None
    except pypdf.errors.PyPdfError as error:
        raise ValueError(f"it is a PDF that is damaged or cut short ({error})") from error
    lines = [[line.strip() for line in page.splitlines() if line.strip()] for page in pages]
    if not any(lines):
        raise ValueError("it is a PDF with no text, probably a scan. Run OCR on it first")

    def margin(page: list[str], number: int) -> dict[int, str]:
        """The lines at a page's edges, by place, with the page's own number made the same on all pages."""
        places = {*range(min(_MARGIN_LINES, len(page))), *range(-min(_MARGIN_LINES, len(page)), 0)}
        return {
            place: re.sub(rf"(?i)\bpage \d+|^{number} [|·–-]|[|·–-] {number}$", "page", page[place]) for place in places
        }

    repeats = Counter(item for number, page in enumerate(lines, start=1) for item in margin(page, number).items())
    inside = {line for page in lines for line in page[_MARGIN_LINES:-_MARGIN_LINES]}
    kept = []
    for number, page in enumerate(lines, start=1):
        running = {
            place % len(page)
            for place, line in margin(page, number).items()
            if (repeats[place, line] >= max(2, len(lines) - 1) and line not in inside and not line.endswith(":"))
            or ((match := _PAGE_NUMBER.fullmatch(page[place])) and abs(int(match[1][:6]) - number) <= 1)
        }
        kept += [line for place, line in enumerate(page) if place not in running]
    return "\n".join(kept)
