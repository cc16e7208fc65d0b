"""The question-and-speaker graph over a window's key utterances (QuISG, section 3.3)."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .configuration_qa import QuISGConfig
from .layout import Kind


class Node(IntEnum):
    QUESTION_WORD = 0
    QUESTION_SPEAKER = 1
    DIALOGUE_SPEAKER = 2
    DIALOGUE_WORD = 3


class Graph(NamedTuple):
    """Nodes come in the order of `Node`; speakers by roster number, words by position."""

    types: np.ndarray  # (nodes)
    members: np.ndarray  # (nodes, tokens): the tokens whose mean is the node's first state
    adjacency: np.ndarray  # (nodes, nodes), symmetric


def build_graph(
    config: QuISGConfig,
    kinds: np.ndarray,
    turn_ids: np.ndarray,
    speaker_ids: np.ndarray,
    mentions: np.ndarray,
    in_key: np.ndarray,
    kept: np.ndarray,
) -> Graph:
    """The graph of one window, from its arrays (see `layout.py`), over the tokens at positions `kept`."""
    alive = np.zeros(len(kinds), bool)
    alive[kept] = True
    positions = np.arange(len(kinds))
    mentions = mentions[mentions[:, 0] >= 0]
    asked = mentions[turn_ids[mentions[:, 0]] < 0] if config.question_nodes else mentions[:0]
    names = alive & in_key & (kinds == Kind.NAME)
    words = np.flatnonzero(alive & in_key & (kinds == Kind.WORD))
    named, speakers = np.unique(asked[:, 2]), np.unique(speaker_ids[names])

    covered = (asked[:, :1] <= positions) & (positions < asked[:, 1:2])
    members = [
        (kinds == Kind.INTERROGATIVE)[None][: int(config.question_nodes)],
        (named[:, None] == asked[:, 2]) @ covered,
        names & (speaker_ids == speakers[:, None]),
        words[:, None] == positions,
    ]
    types = np.repeat(list(Node), [len(rows) for rows in members])
    qw, qs, ds, dw = (np.flatnonzero(types == node) for node in Node)

    word_turns = turn_ids[words]
    scope = (speaker_ids[words][:, None] == speakers) & config.speaker_scope
    for start, _, person in mentions[turn_ids[mentions[:, 0]] >= 0]:  # a scene note belongs to the people it names
        scope |= (word_turns == turn_ids[start])[:, None] & (speakers == person) & config.speaker_scope
    nearby = (word_turns[:, None] == word_turns) & (abs(words[:, None] - words) <= config.word_distance)

    adjacency = np.eye(len(types), dtype=bool)
    adjacency[np.ix_(dw, dw)] = nearby
    adjacency[np.ix_(dw, ds)] = scope
    adjacency[np.ix_(dw, qw)] = True
    adjacency[np.ix_(qs, qs)] = True
    adjacency[np.ix_(qs, ds)] = named[:, None] == speakers
    adjacency[np.ix_(qs, qw)] = True
    return Graph(types, np.concatenate(members)[:, kept], adjacency | adjacency.T)


def stack_graphs(graphs: Sequence[Graph]) -> Graph:
    """With a first axis for the windows. A spare node has no token, and is its own only neighbour."""
    nodes, tokens = (max(graph.members.shape[axis] for graph in graphs) for axis in (0, 1))
    types, members = np.zeros((len(graphs), nodes), np.int64), np.zeros((len(graphs), nodes, tokens), bool)
    adjacency = np.zeros((len(graphs), nodes, nodes), bool)
    adjacency[:] = np.eye(nodes, dtype=bool)
    for row, graph in enumerate(graphs):
        count, length = graph.members.shape
        types[row, :count], members[row, :count, :length], adjacency[row, :count, :count] = graph
    return Graph(types, members, adjacency)
