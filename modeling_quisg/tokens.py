"""Text to tokens that remember where they stand in the caller's own string."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import regex
from transformers import PreTrainedTokenizerBase

# White space that people do not type: runs of it, and the gaps of pre-tokenised text ("do n't go , Joey").
_SPARE_SPACE = re.compile(
    r"^\s+|(?<!\s)\s+(?=[.,!?;:%)\]]+(?:\s|$)|(?:n't|'s|'re|'ve|'ll|'d|'m)\b|$)|(?<=[\s(\[$])\s+"
    r"|(?<=\b(?:gon|wan)) (?=na\b)|(?<=\bgot) (?=ta\b)",
    re.IGNORECASE,
)
_LINK = r'(?i:https?://|www\.)[[!-~]--[<>"|]]{0,2000}[A-Za-z0-9/=]'
_EMAIL = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]+"
# What a span never cuts in two: those, a word or number ("4.2", "don't"), else one character as readers see it.
_UNBROKEN = regex.compile(
    rf"(?V1){_LINK}|{_EMAIL}|"
    r"(?:[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
    r"|(?<=\d)[.,:](?=\d)|(?<=n)['’](?=t\b))+|\X"
)
SENTENCE_MARKS = ".,;:!?"


@dataclass
class Tokens:
    """A tokenised string. `tidy` is what the tokenizer read, and `tidy_offsets` point into it."""

    text: str
    tidy: str
    ids: np.ndarray
    tidy_offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _trimmed(self) -> np.ndarray:
        """`tidy_offsets` without the space that some tokenizers count into a token."""
        spaces = np.frombuffer((self.tidy + ".").encode("utf-32-le"), np.uint32) == ord(" ")
        starts, ends = self.tidy_offsets.T
        return np.stack([np.minimum(starts + spaces[starts], ends), ends], axis=1)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Start and end of each token in `text`, (tokens, 2)."""
        kept = np.ones(len(self.text), bool)
        for match in _SPARE_SPACE.finditer(self.text):
            kept[match.start() : match.end()] = False
        origin = np.concatenate([[0], np.flatnonzero(kept), [len(self.text)]])  # `tidy` begins with an added space
        starts, ends = self._trimmed.T
        return np.stack([origin[starts], np.where(ends > starts, origin[ends - 1] + 1, origin[starts])], axis=1)

    @cached_property
    def edges(self) -> np.ndarray:
        """Whether a span may start, and whether it may end, at each token, (tokens, 2)."""
        cuts = np.zeros(len(self.tidy) + 1, bool)
        cuts[[match.end() for match in _UNBROKEN.finditer(self.tidy)]] = True
        starts, ends = self._trimmed.T
        solid = ends > starts
        apart = starts[1:] >= ends[:-1]  # false between the bytes of one character
        marks = np.array(
            [not self.tidy[start:end].strip(SENTENCE_MARKS) for start, end in self._trimmed.tolist()], bool
        )
        opens_word = np.array([self.tidy[max(start - 1, 0)] == " " for start in starts.tolist()], bool)  # ".env"
        can_start = solid & cuts[starts] & np.append(True, apart)[: len(self)] & (~marks | opens_word)
        can_end = solid & cuts[ends] & np.append(apart, True)[: len(self)] & ~marks
        return np.stack([can_start, can_end], axis=1)

    def covering(self, start: int, end: int) -> tuple[int, int] | None:
        """First and last of the tokens that overlap `text[start:end]`, or `None` if there are none."""
        starts, ends = self.offsets.T
        inside = np.flatnonzero((ends > start) & (starts < end) & (ends > starts))
        return (int(inside[0]), int(inside[-1])) if len(inside) else None


class TextEncoder:
    """Tokenises without truncation, reads special-token text as plain text, and is safe to share between threads."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise TypeError(f"A fast tokenizer is needed for character offsets; got {type(tokenizer).__name__}.")
        # A private copy, because calling the tokenizer changes the settings of its backend.
        self._backend = copy.deepcopy(tokenizer.backend_tokenizer)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        pair = self._backend.encode("a", "a")
        first, second = ([i for i, side in enumerate(pair.sequence_ids) if side == which] for which in (0, 1))
        if first[0] == 0 or second[-1] + 1 == len(pair.ids):
            raise ValueError(
                "The tokenizer must put special tokens around a pair of texts, as encoders' tokenizers do."
            )
        self.opening: list[int] = pair.ids[: first[0]]
        self.middle: list[int] = pair.ids[first[-1] + 1 : second[0]]
        self.separator: int = pair.ids[second[-1] + 1]
        self.second_type: int = pair.type_ids[second[0]]
        self.colon: int = self._backend.encode(":", add_special_tokens=False).ids[-1]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._backend.encode_special_tokens = True  # a copy, such as a loader's worker gets, has lost it

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        """Tokenise each text as it would be in mid-sentence, after a space."""
        return [self._encode(text) for text in texts]

    def _encode(self, text: str) -> Tokens:
        tidy = re.sub(r"[^\S ]", " ", _SPARE_SPACE.sub("", text))
        tidy = " " + re.sub("[\ud800-\udfff]", "\ufffd", tidy) if tidy else ""  # half an emoji is not valid UTF-8
        encoding = self._backend.encode(tidy, add_special_tokens=False)
        return Tokens(text, tidy, np.array(encoding.ids, np.int32), np.array(encoding.offsets, np.int32).reshape(-1, 2))


def text_encoder(tokenizer: PreTrainedTokenizerBase) -> TextEncoder:
    """The tokenizer's `TextEncoder`. Copying a vocabulary is slow, so it is made anew only when tokens were added."""
    return _cached_encoder(tokenizer, len(tokenizer.added_tokens_decoder))


@lru_cache(maxsize=4)
def _cached_encoder(tokenizer: PreTrainedTokenizerBase, added_tokens: int) -> TextEncoder:
    return TextEncoder(tokenizer)
