"""Questions and dialogues to the inputs of `forward`. Training, evaluation and the pipeline all come through here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .configuration_extractive import MAX_NAME_TOKENS
from .configuration_qa import QuISGConfig
from .decoding import Reading, decode
from .dialogue import Turn
from .layout import Kind, Ranker, Tokenised, WindowMaker, blank_columns, join_columns
from .search import WindowIndex
from .similarity import embed, similar_turns
from .speakers import Mention, Roster, stanza_mentions
from .tokens import Tokens
from .windows import Piece, Windows, cut_windows

_INTERROGATIVE = re.compile(
    r"\b(?:how (?:many|much|long|often|old|far|come)|what (?:time|kind|type|sort)|who|whom|whose|what|which|when|"
    r"where|why|how)\b",
    re.IGNORECASE,
)


@dataclass
class TokenisedDialogue(Tokenised):
    turns: Sequence[Turn]
    names: dict[str | None, np.ndarray]
    roster: Roster
    note_mentions: dict[int, list[Mention]] = field(default_factory=dict)
    embeddings: np.ndarray | None = None

    def speech(self, piece: Piece) -> tuple[int, str]:
        """The number of the piece's speaker, or -1, and its text."""
        text = self.texts[piece.turn]
        start, end = text.tidy_offsets[piece.start, 0], text.tidy_offsets[piece.end - 1, 1]
        return self.roster.numbers.get(self.turns[piece.turn].speaker or "", -1), text.tidy[start:end]


@dataclass
class Query:
    """A question about a dialogue. `head` is how each of its windows begins: `[CLS] question [SEP]`."""

    source: TokenisedDialogue
    question: str
    head: dict[str, np.ndarray]
    mentions: list[Mention]  # in tokens of the window
    key_turns: list[int] | None  # given only when chosen by similarity


class Preprocessor(WindowMaker):
    """Lays out windows as `[CLS] question [SEP] name : text [SEP] name : text [SEP] ...`."""

    config: QuISGConfig

    def tokenise(self, turns: Sequence[Turn]) -> TokenisedDialogue:
        roster = Roster(turn.speaker for turn in turns)
        labels = list(roster.numbers)
        names: dict[str | None, np.ndarray] = {None: np.zeros(0, np.int32)}
        for label, tokens in zip(labels, self.encoder.encode(labels), strict=True):
            names[label] = np.concatenate([tokens.ids[:MAX_NAME_TOKENS], self.encoder.colon], axis=None)
        return TokenisedDialogue(self.encoder.encode([turn.text for turn in turns]), turns, names, roster)

    def query(self, question: str, dialogue: TokenisedDialogue) -> Query:
        (tokens,) = self.encoder.encode([question])
        if len(tokens) > self.config.max_question_tokens:
            raise ValueError(
                f"The question {question[:40]!r}... has {len(tokens)} tokens, and the limit (`max_question_tokens`) is "
                f"{self.config.max_question_tokens}. Pass a shorter question."
            )
        shift = len(self.encoder.opening)
        ids = np.concatenate([self.encoder.opening, tokens.ids, self.encoder.middle])
        kinds = np.full(len(ids), Kind.SPECIAL)
        kinds[shift : shift + len(tokens)] = Kind.QUESTION
        match = _INTERROGATIVE.search(question)
        first, last = (match and tokens.covering(*match.span())) or (0, 0)
        kinds[shift + first : shift + last + 1] = Kind.INTERROGATIVE
        mentions = [Mention(m.start + shift, m.end + shift, m.person) for m in self._mentions(tokens, dialogue.roster)]
        return Query(dialogue, question, _columns(ids, kinds), mentions, self._similar_turns(question, dialogue))

    def windows(self, query: Query, size: int | None = None, max_answer_len: int | None = None) -> Windows:
        dialogue, room = query.source, self.config.window_tokens - len(query.head["input_ids"])
        overheads = [len(dialogue.names[turn.speaker]) + 1 for turn in dialogue.turns]
        lengths = [len(text) for text in dialogue.texts]
        return cut_windows(lengths, overheads, min(size or room, room), self.config.overlap_for(max_answer_len))

    def ranker(self, source: TokenisedDialogue, windows: Windows) -> Ranker:
        index = WindowIndex(map(source.speech, window) for window in windows)
        return lambda query: index.order(query.question, {mention.person for mention in query.mentions})

    def features(self, query: Query, window: Sequence[Piece]) -> dict[str, np.ndarray]:
        """The arrays of one window. `layout.py` says what each holds."""
        dialogue = query.source
        parts, mentions = [query.head], list(query.mentions)
        position = len(query.head["input_ids"])
        for piece in window:
            parts.append(self._turn_columns(dialogue, piece))
            mentions += [
                Mention(m.start - piece.start + position, m.end - piece.start + position, m.person)
                for m in self._note_mentions(dialogue, piece.turn)
                if piece.start <= m.start and m.end <= piece.end
            ]
            position += len(parts[-1]["input_ids"])
        features = join_columns(parts, self.encoder.second_type)
        features["mentions"] = np.array(mentions, np.int64).reshape(-1, 3)
        named = np.isin(features["speaker_ids"], [mention.person for mention in query.mentions])
        features["hints"] = named[:, None].astype(np.float32)
        if query.key_turns is not None:
            features["key_mask"] = np.isin(features["turn_ids"], query.key_turns)
        return features

    def decode(self, query: Query, arrays: dict[str, np.ndarray]) -> Reading:
        return decode(self.config, query.source.turns, arrays)

    def _turn_columns(self, dialogue: TokenisedDialogue, piece: Piece) -> dict[str, np.ndarray]:
        speaker, text = dialogue.turns[piece.turn].speaker, dialogue.texts[piece.turn]
        name = dialogue.names[speaker]
        ids = np.concatenate([name, text.ids[piece.start : piece.end], [self.encoder.separator]])
        kinds = np.full(len(ids), Kind.WORD)
        columns = _columns(ids, kinds, piece.turn, -1 if speaker is None else dialogue.roster.numbers[speaker])
        kinds[: len(name)], kinds[-1] = Kind.NAME, Kind.SPECIAL
        if len(name):
            kinds[len(name) - 1] = Kind.COLON
        if len(name) > 1:
            columns["span_edges"][0, 0] = columns["span_edges"][len(name) - 2, 1] = True
        columns["span_edges"][len(name) : -1] = text.edges[piece.start : piece.end]
        if piece.end < len(text):  # an answer that starts here might be clipped, and the next window has it whole
            columns["span_edges"][-1 - self.config.overlap_for(None) :, 0] = False
        columns["offsets"][len(name) : -1] = text.offsets[piece.start : piece.end]
        return columns

    def _mentions(self, tokens: Tokens, roster: Roster) -> list[Mention]:
        """Mentions of speakers, in tokens."""
        if not roster.numbers:
            return []
        if self.config.speaker_matching == "stanza":
            found = stanza_mentions(roster, tokens.text, self.config.stanza_options or {})
        else:
            found = roster.mentions(tokens.text)
        return [Mention(span[0], span[1] + 1, m.person) for m in found if (span := tokens.covering(m.start, m.end))]

    def _note_mentions(self, dialogue: TokenisedDialogue, turn: int) -> list[Mention]:
        if dialogue.turns[turn].speaker is not None:
            return []
        if turn not in dialogue.note_mentions:
            dialogue.note_mentions[turn] = self._mentions(dialogue.texts[turn], dialogue.roster)
        return dialogue.note_mentions[turn]

    def _similar_turns(self, question: str, dialogue: TokenisedDialogue) -> list[int] | None:
        if self.config.key_utterances != "similarity" or not dialogue.turns:
            return None
        model = self.config.similarity_model, self.config.similarity_pooling
        if dialogue.embeddings is None:
            dialogue.embeddings = embed([text.tidy.strip() for text in dialogue.texts], *model)
        return similar_turns(embed([question], *model)[0], dialogue.embeddings)


def _columns(ids: np.ndarray, kinds: np.ndarray, turn: int = -1, speaker: int = -1) -> dict[str, np.ndarray]:
    return blank_columns(ids, kinds, turn) | {"speaker_ids": np.full(len(ids), speaker)}
