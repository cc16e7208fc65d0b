"""Facts about each phrase that need no labels: its shape, and where the conversation stands in the page.

A window shows the selector only part of the page and of the history. These are worked out over all of both.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .document import Document, Message
from .phrases import opens_line

HINTS = 18  # 16 for a phrase, and whether a token is its first and its last
_STEM_LETTERS = 5
_RECENT_TURNS = 40
_CLEAR_MATCH = 0.3
_FADE_PHRASES = 3


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in re.findall(r"\w+", text.lower())}


class PhraseIndex:
    """Word overlap between any text and each phrase of a document, with rare words counting most."""

    # What each hint counts for in searching a long document: the request's words, and following the latest reply.
    search_weights = (0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0.3, 0.3, 0.3, 0.3, 0, 0)

    def __init__(self, document: Document) -> None:
        texts = [document.text[start:end] for start, end in document.phrases]
        self._places: dict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(texts):
            for stem in _stems(text):
                self._places[stem].append(number)
        self._weights = {stem: math.log(1 + len(texts) / len(places)) for stem, places in self._places.items()}
        self._sizes = np.array([math.fsum(self._weights[stem] for stem in _stems(text)) for text in texts]) + 1
        self._shape = [
            document.headings,
            [opens_line(document.text, start) for start, _ in document.phrases],
            [text.endswith((*".!?",)) for text in texts],
            [not number or texts[number - 1].endswith((*".!?",)) for number in range(len(texts))],
            np.exp(-np.arange(len(texts)) / _FADE_PHRASES),
        ]

    def overlap(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """For each phrase, the share of it that the text holds, and the cosine of the two."""
        shared = np.zeros(len(self._sizes))
        stems = sorted(_stems(text) & self._weights.keys())
        for stem in stems:
            shared[self._places[stem]] += self._weights[stem]
        return shared / self._sizes, shared / np.sqrt(self._sizes * (sum(self._weights[stem] for stem in stems) + 5))

    def hints(self, history: Sequence[Message]) -> np.ndarray:
        """(phrases, HINTS - 2), each from 0 to 1."""
        zeros = np.zeros(len(self._sizes))
        agent, user = (
            [self.overlap(m.text) for m in reversed(history[-_RECENT_TURNS:]) if m.from_agent == wanted]
            for wanted in (True, False)
        )
        (said, likeness), *said_earlier = agent or [(zeros, zeros)]
        (_, asked), *asked_earlier = user or [(zeros, zeros)]
        # The agent has got as far as the last phrase that their latest turn clearly matches.
        steps = np.arange(len(zeros)) - likeness.argmax()
        while ((steps == 1) & (said > 0.6)).any():
            steps -= 1
        sure = min(likeness.max() / _CLEAR_MATCH, 1) ** 2
        steps_from_request = np.arange(len(zeros)) - asked.argmax()
        columns = [
            *self._shape,
            said,
            likeness,
            np.max([zeros, *(share for share, _ in said_earlier)], axis=0) ** 2,
            asked,
            (asked / max(asked.max(), _CLEAR_MATCH)) ** 3,
            np.max([zeros, *(cosine for _, cosine in asked_earlier[:2])], axis=0),
            sure * (steps == 0),
            sure * (steps == 1),
            sure * _fading(steps),
            sure * _fading(-steps),
            min(asked.max() / _CLEAR_MATCH, 1) ** 2 * _fading(steps_from_request),
        ]
        return np.array(columns, np.float32).T


def _fading(steps: np.ndarray) -> np.ndarray:
    return (steps > 0) * np.exp(-(abs(steps) - 1) / _FADE_PHRASES)
