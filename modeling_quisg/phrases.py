"""Cut a document into the phrases that a grounding is made of: headings, list items, rows, sentences and clauses."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n]+")
_MARKER = re.compile(r"\s*(?:(?:[-*•–·▪]|#{1,6}|\d{1,2}[.)])\s+)?")
_WORD = re.compile(r"[^\s。！？]{1,400}[。！？]*|[。！？]+")
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’)\]]{0,3}$")
_ABBREVIATION = re.compile(
    r"\(?(?:(?:[a-z]\.){2,}|(?:approx|apt|ave|cf|co|corp|dept|dr|ext|fig|excl|inc|incl|max|jr|ltd|mr|mrs|ms|mt|prof|rd|sr|st|tel|vs)\.)",
    re.IGNORECASE,
)
_BEFORE_A_NUMBER = re.compile(r"(?:min|no|p|pp|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.", re.IGNORECASE)
_ENDS_IN_LINK = re.compile(r"(?:://|@|www\.)\S*\s*$")
_MIDDLE_INITIAL = re.compile(r"(?!(?:Class|Form|Model|Option|Part|Plan|Schedule|Type|Zone) )[A-Z][a-z]+ [A-Z]\.")
_MIN_CLAUSE_WORDS = 4
_MAX_PHRASE_WORDS = 60
_MAX_HEADING_WORDS = 14


class Sentence(NamedTuple):
    """A sentence, row or heading. A `block` is a paragraph, list item or row, named by where it starts."""

    start: int
    end: int
    block: int


def cut_phrases(text: str) -> list[Span]:
    """Phrases in reading order. Only white space and list marks lie between them.

    >>> text = "Fees\\n- Rewiring is 3.5 hours, e.g. on Monday. Call us."
    >>> [text[start:end] for start, end in cut_phrases(text)]
    ['Fees', 'Rewiring is 3.5 hours, e.g. on Monday.', 'Call us.']
    """
    phrases = []
    for sentence, _, is_row in _words_by_sentence(text):
        for clause in [sentence] if is_row else _clauses(sentence):
            parts = (clause[i : i + _MAX_PHRASE_WORDS] for i in range(0, len(clause), _MAX_PHRASE_WORDS))
            phrases += [(part[0].start(), part[-1].end()) for part in parts]
    return phrases


def cut_sentences(text: str) -> list[Sentence]:
    """Each of `cut_phrases` lies within one of these."""
    return [Sentence(words[0].start(), words[-1].end(), block) for words, block, _ in _words_by_sentence(text) if words]


def _words_by_sentence(text: str) -> Iterator[tuple[Sequence[re.Match[str]], int, bool]]:
    """With the start of each one's block, and whether that is a row."""
    for start, end in _blocks(text):
        words, is_row = list(_WORD.finditer(text, start, end)), _is_row(text[start:end])
        for sentence in [words] if is_row else _sentences(words):
            yield sentence, start, is_row


def _is_row(line: str) -> bool:
    return "|" in line or "\t" in line.strip()


def row_and_header(text: str, start: int) -> tuple[str, str]:
    """The whole lines of the table row at `start` and of its table's first row. Both are empty if it has none above."""
    end, rows = text.find("\n", start), []
    end = len(text) if end < 0 else end
    while end > 0 and _is_row(line := text[text.rfind("\n", 0, end) + 1 : end]):
        rows.append(line)
        end -= len(line) + 1
    return (rows[0].strip(" \r"), rows[-1].strip(" \r")) if len(rows) > 1 else ("", "")


def _blocks(text: str) -> list[Span]:
    """Lines without their list marks; a line that was only wrapped is joined to the one before."""
    blocks: list[Span] = []
    previous, in_item = "", False
    for line in _LINE.finditer(text):
        marker = _MARKER.match(line[0])
        content = line[0][marker.end() :] if marker else line[0]
        follows = bool(blocks) and text[blocks[-1][1] : line.start()] in ("\n", "\r\n")
        marked = bool(marker and marker[0].strip())
        is_prose = not (marked or _is_row(content) or _is_row(previous))
        unfinished = len(previous) > 40 and not previous.endswith((*".!?:",))
        runs_on = not content[:1].isupper() or (len(previous) > 68 and (not in_item or line[0][0].isspace()))
        if content and follows and is_prose and unfinished and runs_on:
            blocks[-1] = blocks[-1][0], line.end()
        elif content:
            blocks.append((line.end() - len(content), line.end()))
            in_item = marked  # items seldom end in a stop, however long they are
        closed = (marker and "#" in marker[0]) or _ENDS_IN_LINK.search(content[-200:])
        previous = "" if closed else content.rstrip()
    return blocks


def _sentences(words: Sequence[re.Match[str]]) -> Iterator[Sequence[re.Match[str]]]:
    start = 0
    for index, word in enumerate(words[:-1], start=1):
        after = words[index][0][0]
        shortened = _ABBREVIATION.fullmatch(word[0]) or (after.isdigit() and _BEFORE_A_NUMBER.fullmatch(word[0]))
        initial = index > start + 1 and _MIDDLE_INITIAL.fullmatch(f"{words[index - 2][0]} {word[0]}")
        if _SENTENCE_END.search(word[0]) and not (after.islower() or shortened or initial):
            yield words[start:index]
            start = index
    yield words[start:]


def _clauses(words: Sequence[re.Match[str]]) -> Iterator[Sequence[re.Match[str]]]:
    start = 0
    for index, word in enumerate(words[:-1], start=1):
        long_enough = min(index - start, len(words) - index) >= _MIN_CLAUSE_WORDS
        if word[0].endswith((",", ";", ":")) and long_enough and not words[index][0][0].isdigit():
            yield words[start:index]
            start = index
    yield words[start:]


def trim(text: str, span: Span) -> Span:
    """The span without the white space at its ends."""
    inside = text[span[0] : span[1]]
    start = span[0] + len(inside) - len(inside.lstrip())
    return start, start + len(inside.strip())


def opens_line(text: str, start: int) -> bool:
    """Whether only white space or a list mark stands before `start` on its line."""
    before = ("\n" + text[:start] if start < 12 else text[start - 12 : start]).rpartition("\n")
    return bool(before[1] and _MARKER.fullmatch(before[2]))


def is_heading(text: str, span: Span) -> bool:
    """A short line that is no list item, no row and no sentence, unless a question."""
    start, end = span
    phrase, mark = text[start:end], text[max(start - 8, 0) : start].rpartition("\n")[2].strip()
    alone = (
        opens_line(text, start) and not mark.strip("#") and text[end : end + 8].lstrip(" \t")[:1] in ("", "\r", "\n")
    )
    return alone and len(phrase.split()) <= _MAX_HEADING_WORDS and not _is_row(phrase) and phrase[-1:] not in ".,;:!"
