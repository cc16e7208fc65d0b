"""Find where a question or a scene note names one of the dialogue's speakers."""

import importlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import regex

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# Parts of a label that name nobody by themselves.
_GENERIC = {"and", "dr", "miss", "mr", "mrs", "ms", "of", "prof", "speaker", "the", "unknown"}
# Names that are everyday words too. They count only when capitalised in mid-sentence or followed by "'s".
_EVERYDAY = set(
    "a all an art bill can dawn do drew go grant guy he hope i in is it jack joy man mark max may me my no on pat "
    "ray rob rose so sue to who will you".split()
)


class Mention(NamedTuple):
    """Characters `start` to `end` of a text name the speaker numbered `person`."""

    start: int
    end: int
    person: int


def _fold(word: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char)).casefold()


class Roster:
    """The speakers of a dialogue, numbered in order of appearance, and the names that they go by.

    >>> Roster(["Inés Marlowick", "tobin_a"]).mentions("What is Ines's plan for @tobin?")
    [Mention(start=8, end=12, person=0), Mention(start=25, end=30, person=1)]
    """

    def __init__(self, speakers: Iterable[str | None]) -> None:
        self.numbers = {name: i for i, name in enumerate(name for name in dict.fromkeys(speakers) if name is not None)}
        self._names: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._parts: dict[str, set[int]] = defaultdict(set)
        for label, person in self.numbers.items():
            for name in re.sub(r"\([^()]*\)", "", label).split(" & "):
                words = tuple(_fold(word) for word in _WORD.findall(name))
                self._names[words].add(person)
                for part in words:
                    if len(part) > 1 and not part.isdigit() and part not in _GENERIC:
                        self._parts[part].add(person)
                if words and " " not in name.strip() and len(stem := words[0].rstrip("0123456789")) > 2:
                    self._names[(stem,)].add(person)  # a handle such as "tobin_a" or "suvi92"
        self._longest = min(max(map(len, self._names), default=0), 8)

    def mentions(self, text: str) -> list[Mention]:
        """Every mention in `text`. The longest name wins; a name that several speakers share mentions them all."""
        matches = list(_WORD.finditer(text))
        words = [_fold(match[0]) for match in matches]
        uncased = text[1:].islower()
        found: list[Mention] = []
        index = 0
        while index < len(words):
            sizes = range(min(self._longest, len(words) - index), 0, -1)
            size = next((size for size in sizes if tuple(words[index : index + size]) in self._names), 1)
            people = self._names.get(tuple(words[index : index + size]), set())
            if size == 1:
                match, word = matches[index], words[index]
                capital = not match[0][0].islower()
                if capital or uncased:
                    people = people or self._parts.get(word, set())
                possessive = text[match.end() : match.end() + 2] in ("'s", "’s")
                if word in _EVERYDAY and not (index and (capital or possessive)):
                    people = set()
            found += [Mention(matches[index].start(), matches[index + size - 1].end(), p) for p in sorted(people)]
            index += size
        return found


@lru_cache(maxsize=2)
def _stanza_pipeline(options: tuple[tuple[str, Any], ...]) -> Any:
    try:
        stanza = importlib.import_module("stanza")  # by name, or remote code would demand it of every user
    except ImportError as error:
        raise ImportError(
            'speaker_matching="stanza" needs stanza: run `pip install ".[ner]"` in the checkout.'
        ) from error
    return stanza.Pipeline(**{"lang": "en", "processors": "tokenize,ner", "verbose": False, **dict(options)})


def stanza_mentions(roster: Roster, text: str, options: dict[str, Any]) -> list[Mention]:
    """The paper's way: people found by stanza's NER, in every sentence of the cased text, who are on the roster."""
    entities = _stanza_pipeline(tuple(sorted(options.items())))(text).ents
    people = [(entity.start_char, entity.end_char) for entity in entities if entity.type in ("PERSON", "PER")]
    return [m for m in roster.mentions(text) if any(m.start < end and start < m.end for start, end in people)]
