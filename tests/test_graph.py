"""The graph against an example worked out edge by edge, and the attention layer against its equations."""

import math

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

from modeling_quisg import QuISGConfig
from modeling_quisg.dialogue import Turn
from modeling_quisg.features import Preprocessor
from modeling_quisg.graph import Node, build_graph, stack_graphs
from modeling_quisg.graph_attention import GraphAttentionLayer, GraphNetwork
from modeling_quisg.layout import Kind

TURNS = [
    Turn(None, "Bo sit"),
    Turn("Ana Ruiz", "we need cake"),
    Turn("Bo", "great"),
    Turn("Cy", "rain"),  # not a key utterance
    Turn("Ana Ruiz", "noon"),
]
WORDS = ["dw bo", "dw sit", "dw we", "dw need", "dw cake", "dw great", "dw noon"]
NODES = ["qw what", "qs ana", "qs cy", "ds ana ruiz ana ruiz", "ds bo", *WORDS]
QW, QS_ANA, QS_CY, DS_ANA, DS_BO = NODES[:5]
EDGES = {
    "near words": [("dw bo", "dw sit"), ("dw we", "dw need"), ("dw need", "dw cake")],
    "scope": [("dw we", DS_ANA), ("dw need", DS_ANA), ("dw cake", DS_ANA), ("dw noon", DS_ANA), ("dw great", DS_BO)],
    "word to question word": [(word, QW) for word in WORDS],
    "question speakers": [(QS_ANA, QS_CY)],
    "same person": [(QS_ANA, DS_ANA)],
    "question speaker to question word": [(QS_ANA, QW), (QS_CY, QW)],
    "scene note": [("dw bo", DS_BO), ("dw sit", DS_BO)],
    "loops": [(node, node) for node in NODES],
}


@pytest.fixture(scope="module")
def worked_example(bases):
    tokenizer = AutoTokenizer.from_pretrained(bases("electra"))  # one token a word

    def build(question="For what can Ana book Cy?", **options):
        config = QuISGConfig(**{"word_distance": 1, **options})
        preprocessor = Preprocessor(tokenizer, config)
        query = preprocessor.query(question, preprocessor.tokenise(TURNS))
        window = preprocessor.features(query, preprocessor.windows(query)[0])
        columns = [window[name] for name in ("token_kinds", "turn_ids", "speaker_ids", "mentions")]
        in_key = np.isin(window["turn_ids"], [0, 1, 2, 4])
        graph = build_graph(config, *columns, in_key, np.arange(len(in_key)))
        tokens = np.array(tokenizer.convert_ids_to_tokens(window["input_ids"].tolist()))
        prefixes = [("qw", "qs", "ds", "dw")[kind] for kind in graph.types]
        names = [" ".join([prefix, *tokens[members]]) for prefix, members in zip(prefixes, graph.members, strict=True)]
        return graph, names, {(names[m], names[n]) for m, n in np.argwhere(graph.adjacency)}, window

    return build


def both_ways(*kinds):
    return {pair for kind in kinds for m, n in EDGES[kind] for pair in ((m, n), (n, m))}


def test_the_graph_has_exactly_the_worked_out_nodes_and_edges(worked_example):
    _, names, edges, _ = worked_example()
    assert names == NODES
    assert edges == both_ways(*EDGES)


def test_a_wider_word_distance_adds_edges_within_utterances_only(worked_example):
    edges = worked_example(word_distance=9)[2]
    assert edges - both_ways(*EDGES) == {("dw we", "dw cake"), ("dw cake", "dw we")}


def test_without_speaker_scope_no_word_links_to_a_speaker(worked_example):
    assert worked_example(speaker_scope=False)[2] == both_ways(*EDGES) - both_ways("scope", "scene note")


def test_without_question_nodes_only_the_dialogue_is_left(worked_example):
    _, names, edges, _ = worked_example(question_nodes=False)
    assert names == NODES[3:]
    assert edges == {(m, n) for m, n in both_ways(*EDGES) if m in names and n in names}


@pytest.mark.parametrize(
    ("question", "node"), [("Ana, how much cake?", "qw how much"), ("Is it somewhat cold?", "qw is")]
)
def test_the_interrogative_is_whole_words_or_else_the_first(worked_example, question, node):
    assert worked_example(question)[1][0] == node


def test_write_back_adds_node_states_to_their_own_tokens_and_no_others(worked_example):
    graph, names, _, window = worked_example()
    config = QuISGConfig(encoder_config={"model_type": "bert", "hidden_size": 12}, graph_width=None, graph_layers=1)
    network = GraphNetwork(config).eval()
    states = torch.randn(graph.members.shape[1], 12)
    means = torch.stack([states[members].mean(0) for members in graph.members])
    nodes = network.layers[0](means[None], torch.tensor(graph.types)[None], torch.tensor(graph.adjacency)[None])[0]
    added = network(states[None], stack_graphs([graph]))[0] - states
    touched = np.isin(window["turn_ids"], [0, 1, 2, 4]) & np.isin(window["token_kinds"], [Kind.NAME, Kind.WORD])
    assert not added[~touched].any()
    for index in range(names.index(DS_ANA), len(names)):
        own = added[graph.members[index]]
        torch.testing.assert_close(own, nodes[index].expand_as(own))


@pytest.mark.parametrize("node_types", [True, False])
@torch.no_grad()
def test_attention_follows_the_equations(node_types):
    torch.manual_seed(0)
    count, heads, size = 7, 2, 3
    layer = GraphAttentionLayer(heads * size, heads, node_types, dropout=0.5).eval()
    states, types = torch.randn(count, heads * size), torch.randint(len(Node), (count,))
    links = torch.rand(count, count) < 0.3
    adjacency = links | links.T | torch.eye(count, dtype=torch.bool)

    def typed(node):
        one_hot = [float(types[node] == kind) for kind in Node] if node_types else []
        return torch.tensor([*states[node], *one_hot])

    expected = torch.zeros(count, heads * size)
    for head in range(heads):
        part = slice(head * size, (head + 1) * size)
        w_q, w_k, w_v = layer.query.weight[part], layer.key.weight[part], layer.value.weight[part]
        for m in range(count):
            weights = {}
            for n in range(count):
                if adjacency[m, n]:
                    c = float(layer.attend.weight[head] @ torch.cat([w_q @ typed(m), w_k @ typed(n)]))
                    weights[n] = math.exp(c if c > 0 else 0.2 * c)
            mixed = sum(weight / sum(weights.values()) * (w_v @ states[n]) for n, weight in weights.items())
            expected[m, part] = torch.where(mixed > 0, mixed, mixed.exp() - 1)
    torch.testing.assert_close(layer(states[None], types[None], adjacency[None])[0], expected)
