"""How alike two answers are, by SQuAD's rules. The metrics and the decoder both use this."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def normalise(text: str) -> str:
    """Lower case, without ASCII punctuation, articles or spare white space."""
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split())


def f1_table(answers: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """Word F1 of each normalised answer with each of the others, (answers, others). Two empty strings score 1."""
    bags = [Counter(text.split()) for text in (*answers, *others)]
    columns = {word: index for index, word in enumerate({word: None for bag in bags for word in bag})}
    counts = np.zeros((len(bags), len(columns)), np.int32)
    for row, bag in enumerate(bags):
        counts[row, [columns[word] for word in bag]] = list(bag.values())
    left, right = counts[: len(answers), None], counts[None, len(answers) :]
    sizes = left.sum(-1) + right.sum(-1)
    return np.where(sizes > 0, 2 * np.minimum(left, right).sum(-1) / np.maximum(sizes, 1), 1.0)


def best_match(answer: str, golds: Sequence[str]) -> tuple[float, float]:
    """Exact match and F1 against the best gold for each. With no golds, only the empty answer is right."""
    answer, wanted = normalise(answer), [gold for gold in map(normalise, golds) if gold] or [""]
    return float(answer in wanted), float(f1_table([answer], wanted).max())
