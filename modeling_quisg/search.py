"""Order the windows of a long dialogue by the words that they share with a question (BM25), before any is read."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

_ENDING = re.compile(r"(?<=...)(?:(?:ing|ed)s?|ie[sd]|es?|s|y)$")
_STEM_LETTERS = 6
_SATURATION = 1.2  # BM25's k1. Windows are of one length, so there is no b.
_NEIGHBOUR_SHARE = 0.25  # a topic is often named a little before or after the answer
# Words of the asking, which would count for much because a conversation seldom has them.
_ASKING = frozenset(
    """
    according did does how propose proposed said say says suggest suggested think what when where which who whom why
    """.split()
)


def stem(word: str) -> str:
    """In lower case, without the commonest English endings or a doubled last consonant."""
    return re.sub(r"(?<=[a-z]{2})([b-df-hj-np-tv-z])\1$", r"\1", _ENDING.sub("", word.lower()))


def _speaks(speaker: int) -> str:
    return f"#{speaker}"  # a term that no word can be


class WindowIndex:
    """Built once from each window's (speaker's number, text) pairs. A search touches only the question's words."""

    def __init__(self, windows: Iterable[Iterable[tuple[int, str]]]) -> None:
        places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        by_stem: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._count = 0
        for self._count, window in enumerate(windows, start=1):
            for speaker, text in window:
                place = self._count - 1, speaker
                by_stem[_speaks(speaker)].append(place)
                for word in re.findall(r"\w+", text):
                    places[word].append(place)
        for word, own in places.items():
            by_stem[stem(word)[:_STEM_LETTERS]] += own
        self._places = {term: np.array(own, np.int32) for term, own in by_stem.items()}

    def order(self, question: str, people: Collection[int]) -> np.ndarray:
        """The windows' numbers, likeliest first. A turn by one of `people` counts, and its words count twice."""
        words = (word for word in re.findall(r"\w+", question.lower()) if word not in _ASKING)
        scores = np.zeros(self._count)
        terms = {stem(word)[:_STEM_LETTERS] for word in words} | set(map(_speaks, people))
        for term in sorted(terms & self._places.keys()):
            windows, speakers = self._places[term].T
            spread = len(np.unique(windows))
            rarity = math.log(1 + (self._count - spread + 0.5) / (spread + 0.5))
            for own in (windows, windows[np.isin(speakers, list(people))]):
                counts = np.bincount(own, minlength=self._count)
                scores += rarity * counts / (counts + _SATURATION)
        padded = np.pad(scores, 1)
        return np.argsort(-scores - _NEIGHBOUR_SHARE * np.maximum(padded[:-2], padded[2:]), kind="stable")
