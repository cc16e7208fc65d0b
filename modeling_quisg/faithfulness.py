"""Let no reply through that says what its sources do not, and finish the one that is chosen."""

import re
from collections.abc import Iterable, Iterator, Sequence

import regex

from .phrases import Span, row_and_header
from .search import stem

_LINK = r"(?<![\w.+-])[\w.+-]{1,200}(?:@|://|\.[a-z]{2,}\b)[^\s<>*|]{0,2000}"
_NUMBER = r"(?:\p{Sc} ?)?\d(?:\d|[.,:/](?=\d)|-(?=\d{3})|(?<=\d{3})-(?=\d))*(?: ?(?:%|\p{Sc}(?! ?\d)))?"
_TERM = regex.compile(rf"{_LINK}|{_NUMBER}|[\p{{L}}\p{{M}}]+")
_SHORT_FORM = re.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b", re.IGNORECASE)
_DURATION = re.compile(
    r"(?<![\w.,:/])(\d+|one)[ -](?:business |working )?(?:minute|hour|day|week|month|year)s?\b", re.IGNORECASE
)
# Words that state a fact as a number does.
_FACT_WORDS = frozenset(
    """
    zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion dozen half once
    twice free dollars euros pounds percent minutes hours days weeks months years
    today tomorrow monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december
    """.split()
)
# What an agent may say without a source: grammar and the words of a support chat. No fact can be made of them alone.
_FREE_WORDS = frozenset(
    """
    a able about afraid after again all allow already alright also am an and another answer any anything apply are as
    ask at available be because been before being both but by ca can cannot case certainly check correct could course
    currently depend detail did do does doing done each either else explain find fine first following for from further
    get give glad go going good great had happen happy has have having he hear hello help her here hi his how however i
    if in include information instead interested into is it its just keep know learn let like look make may me mean
    might more must my necessary need next no not note now of ok okay on one only option or other our out please
    possible problem provide question rather really regarding remember require right see she should simply since
    situation so some something sorry still such sure take tell than thank that the their them then there these they
    thing think this those through time to too try understand unfortunately until up us use using very want was way we
    welcome well were what when where whether which while who why will wish with within wo worry would yes yet you your
    yours yourself
    """.split()
)
_DANGLING = frozenset("a an and are as at because but by if is must of or than that the their to with your".split())
_ASKING = frozenset("are can could did do does has have is may should was were will would".split())
_SUBJECTS = frozenset("he i it she there they we you".split())


def _terms(text: str) -> Iterator[tuple[str, bool]]:
    """Each term in one spelling ("42 €" as "€42"), and whether it is capitalised in mid-sentence."""
    text = _SHORT_FORM.sub(" ", text)
    for match in _TERM.finditer(text):
        term = match[0].replace(" ", "").rstrip(".,;:!?)]\"'")
        before = text[max(match.start() - 8, 0) : match.start()].rstrip(" \"'“(")[-1:]
        is_name = term.isalpha() and term[0].isupper() and term != "I" and before not in ("", *".!?:\n")
        yield regex.sub(r"^(\d.*)(\p{Sc})$", r"\2\1", term), is_name


def unsupported(reply: str, sources: Iterable[str], topic: str = "") -> list[str]:
    """The numbers, amounts, dates, links and names of `reply` that no source holds, and its off-topic words.

    An ordinary word may also come from `topic`, the rest of the document, and may have another ending.
    """
    written = {term for source in sources for term, _ in _terms(source)}
    facts = {term.lower() for term in written}
    counts = {count for count in _DURATION.findall(reply) if count.lower() not in facts}  # "€20" is no 20 days
    facts |= {regex.sub(r"\p{Sc}", "", term) for term in facts} | {f"{term}s" for term in facts if term.isalpha()}
    stems = {stem(word) for word in {*written, *_FREE_WORDS, *re.findall(r"\w+", topic)}}

    def supported(term: str, is_name: bool) -> bool:
        if is_name and term.lower() in _FREE_WORDS:  # "May" and "Will" are not "may" and "will"
            return term in written
        is_fact = is_name or not term.isalpha() or term.lower() in _FACT_WORDS
        return term.lower() in facts if is_fact else stem(term) in stems

    return [term for term, is_name in _terms(reply) if term in counts or not supported(term, is_name)]


def _is_whole(reply: str) -> bool:
    """Not empty, not stopping in mid-phrase, and not going round in a loop."""
    words = re.findall(r"\w+", reply.lower())
    runs = [tuple(words[start : start + 5]) for start in range(len(words) - 4)]
    dangles = bool(words) and words[-1] in _DANGLING and not reply.endswith((*".!?",))
    return bool(words) and not dangles and len(set(runs)) == len(runs) and "\ufffd" not in reply


def row_in_words(text: str, span: Span) -> str:
    """A table row with several numbers, each cell after its column's name; for any other span of the text, nothing.

    Only its place says what such a number means, and the generator loses track of that.
    """
    passage, (row, header) = text[span[0] : span[1]], row_and_header(text, span[0])
    if not header or sum(bool(re.search(r"\d", cell)) for cell in _cells(passage)) < 2:
        return ""
    cells, names = _cells(row), _cells(header)
    if names[0] == cells[0] == "":  # both lines open with a bar
        cells, names = cells[1:], names[1:]
    is_header = len(names) == len(cells) and not any(regex.match(r"\p{Sc}? ?\d", name) for name in names[1:])
    if not is_header or passage.strip("| \t") != row.strip("| \t"):
        return passage
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell) + "."


def _cells(row: str) -> list[str]:
    """Empty ones too, at either end, since they hold the others in their columns."""
    return [cell.strip() for cell in re.split(r"[|\t]", row)]


def _finish(reply: str, may_ask: bool) -> str:
    """With a capital at the start and a stop at the end. A link or a table row is left as it is."""
    text = re.sub(r" (?=[.,;:!?](?: |$))", "", reply).strip(",;: ")
    words = text.split()
    if words and words[0].isalpha() and words[0].islower():
        text = text[0].upper() + text[1:]
    if not words or re.search(r"[.!?…。][\"'”’)\]]{0,3}$|[|\t]", text) or re.search(r"@|://|www\.", words[-1]):
        return text or reply
    opening = re.split(r"[.!?] ", text)[-1].lower().split()[:2]
    return text + ("?" if may_ask and len(opening) == 2 and opening[0] in _ASKING and opening[1] in _SUBJECTS else ".")


def without_stray_verdict(reply: str, request: str) -> str:
    """Without an opening "Yes," or "No,", unless some sentence of the request asks for one."""
    openings = [re.findall(r"[\w'’]+", part.lower()) for part in re.split(r"[.,;!?]", request)]
    opens_so = any(words and _SHORT_FORM.sub("", words[0]) in {*_ASKING, "am", "ca", "wo"} for words in openings)
    asks = opens_so or ("?" in request and not re.search(r"\b(?:how|what|when|where|which|who|why)\b", request, re.I))
    return reply if asks else re.sub(r"^(?:yes|no)[,.] +(?=\w)", "", reply, flags=re.I)


def choose_reply(beams: Sequence[str], passage: str, sources: Sequence[str], topic: str = "") -> str:
    """The best beam that is whole and supported, else the passage itself."""
    reply = next((beam for beam in beams if _is_whole(beam) and not unsupported(beam, sources, topic)), None)
    return _finish(reply or passage, may_ask=reply is not None)
