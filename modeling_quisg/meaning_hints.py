"""How near in meaning each phrase's sentence is to the latest turns. Customers seldom use the page's own words."""

from collections.abc import Callable, Sequence

import numpy as np

from .document import Document, Message

MEANING_HINTS = 6
_SHARPNESS = 12  # a sentence whose cosine is 0.06 under the best one's counts half as much

Embed = Callable[[Sequence[str]], np.ndarray]


class MeaningIndex:
    """A vector for each sentence of a document, and for each phrase the sentence and the heading that it is under."""

    search_weights = (1, 0, 0.5, 0, 0.5, 0.3)  # what each hint counts for in searching a long document

    def __init__(self, document: Document, embed: Embed) -> None:
        self._embed = embed
        sentences, self._sentence_of = document.sentences
        self._vectors = embed([document.text[start:end] for start, end in sentences])
        self._heading_of = np.maximum.accumulate(self._sentence_of * document.headings)

    def hints(self, history: Sequence[Message]) -> np.ndarray:
        """(phrases, MEANING_HINTS), each from about 0 to 1."""
        user, agent = ([m.text for m in history if m.from_agent == wanted] for wanted in (False, True))
        request, earlier, reply = [*user[-1:], ""][0], [*user[-2:-1], ""][0], [*agent[-1:], ""][0]
        texts = [request, earlier, reply]
        cosines = self._embed(texts) @ self._vectors.T * np.array([[bool(text)] for text in texts])
        asked, asked_earlier, said = cosines[:, self._sentence_of]
        heading = cosines[0, self._heading_of]
        columns = [
            2 * asked,
            _near_the_best(asked),
            heading,
            _near_the_best(asked + 0.3 * heading + 0.3 * asked_earlier),
            asked_earlier,
            np.maximum(said, 0) ** 2,
        ]
        return np.array(columns, np.float32).T


def _near_the_best(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - cosines.max()))
