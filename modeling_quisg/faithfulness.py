"""Let no reply through that says what its sources do not, and finish the one that is chosen."""

import re
from collections.abc import Iterable, Sequence

# A link or address; a number with its currency, unit or separators; a word.
_TERM = re.compile(
    r"(?<![\w@/.-])[\w.+-]{1,200}(?:@|://|\.[a-z]{2,}\b)\S{0,2000}|[$€£¥]?\d(?:[\d]|[.,:/-](?=\d))*%?|[^\W\d]+"
)
_SHORT_FORM = re.compile(r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b", re.IGNORECASE)
_ENDING = re.compile(r"(?:ies|ied|ing|ed|es|s|e|y)$")
# What an agent may say without a source: grammar and the words of a support chat. No fact can be made of them alone.
_FREE_WORDS = frozenset(
    """
    a able about afraid after again all already alright also am an and another answer any anything apply are as ask at
    available be because been before being both but by ca can cannot case certainly check correct could course currently
    detail did do does doing done each either else explain find fine following for from further get give glad go going
    good great had happy has have having hear hello help here hi how however i if in information instead interested into
    is it its just keep know learn let like look make may me mean might more must my need no not note now of ok okay on
    once only option or other our out please possible problem provide question rather really regarding remember right
    see should simply situation so some something sorry still such sure take tell than thank that the their them then
    there these they thing think this those through to too try understand unfortunately until up us use using very want
    was way we welcome well were what when where whether which while who why will wish with wo worry would yes yet you
    your yours yourself
    """.split()
)
_DANGLING = frozenset("a an and are as at because but by if is must of or than that the their to with your".split())
_ASKING = frozenset("are can could did do does has have is may should was were will would".split())
_SUBJECTS = frozenset("any he i it she that the there they this we you your".split())


def _terms(text: str) -> list[re.Match[str]]:
    return list(_TERM.finditer(_SHORT_FORM.sub(" ", re.sub(r"(?<=[$€£¥]) (?=\d)|(?<=\d) (?=%)", "", text))))


def _key(term: str) -> str:
    """Ordinary words match whatever their ending; numbers and links only as written."""
    term = term.lower().rstrip(".,;:!?)\"'")
    return _ENDING.sub("", term) if term.isalpha() and len(term) > 3 else term


def unsupported(reply: str, sources: Iterable[str]) -> list[str]:
    """The numbers, amounts, links, names and other content words of `reply` that no source holds."""
    written = {term[0].lower().rstrip(".,;:!?)\"'") for source in sources for term in _terms(source)}
    known = {_key(term) for term in written | _FREE_WORDS}
    known |= {term.strip("$€£¥") for term in written}
    found = []
    for term in _terms(reply):
        before = term.string[: term.start()].rstrip()
        is_name = term[0].isalpha() and term[0][0].isupper() and term[0] != "I" and before[-1:] not in ("", *".!?:")
        if term[0].lower() not in written if is_name else _key(term[0]) not in known:
            found.append(term[0])
    return found


def _is_whole(reply: str) -> bool:
    """Not empty, not stopping in mid-phrase, and not going round in a loop."""
    words = re.findall(r"\w+", reply.lower())
    runs = [tuple(words[start : start + 5]) for start in range(len(words) - 4)]
    dangles = bool(words) and words[-1] in _DANGLING and not reply.endswith((*".!?",))
    return bool(words) and not dangles and len(set(runs)) == len(runs) and "\ufffd" not in reply


def _finish(text: str) -> str:
    """As one paragraph that starts with a capital and ends a sentence. A link is left as it is."""
    text = re.sub(r" (?=[.,;:!?](?: |$))", "", " ".join(text.split())).strip(",;: ")
    words = text.split()
    if words and words[0].isalpha() and words[0].islower():
        text = text[0].upper() + text[1:]
    if not words or re.search(r"[.!?…。][\"'”’)\]]*$", text) or re.search(r"@|://|www\.", words[-1]):
        return text
    opening = re.split(r"[.!?] ", text)[-1].lower().split()[:2]
    return text + ("?" if len(opening) == 2 and opening[0] in _ASKING and opening[1] in _SUBJECTS else ".")


def choose_reply(beams: Sequence[str], passage: str, sources: Sequence[str]) -> str:
    """The best beam that is whole and supported, else the passage itself."""
    reply = next((beam for beam in beams if _is_whole(beam) and not unsupported(beam, sources)), passage)
    return _finish(reply) or passage
