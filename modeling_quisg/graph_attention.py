"""The node-type graph attention network, and the plain Transformer layers that an ablation puts in its place."""

import torch
from torch import nn

from .configuration_qa import QuISGConfig
from .graph import Graph, Node
from .heads import ZeroLinear

_LEAKY_SLOPE = 0.2


class XavierLinear(nn.Linear):
    xavier_gain = 1.414


class GraphAttentionLayer(nn.Module):
    """For each head, with r the one-hot type of a node:

    c_mn = a · [[h_m; r_m] W_q; [h_n; r_n] W_k]
    h'_m = ELU(sum over the neighbours n of m of softmax_n(LeakyReLU(c_mn)) h_n W_v)
    """

    def __init__(self, width: int, heads: int, node_types: bool, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"`graph_heads` ({heads}) must divide the graph's width ({width}).")
        self.heads, self.node_types = heads, node_types
        typed_width = width + len(Node) * node_types
        self.query = XavierLinear(typed_width, width, bias=False)
        self.key = XavierLinear(typed_width, width, bias=False)
        self.value = XavierLinear(width, width, bias=False)
        self.attend = XavierLinear(2 * width // heads, heads, bias=False)  # row i is head i's vector a
        self.dropout = nn.Dropout(dropout)

    def forward(self, nodes: torch.Tensor, types: torch.Tensor, adjacency: torch.Tensor) -> torch.Tensor:
        """`nodes` are (windows, nodes, width), as is the result."""
        nodes = self.dropout(nodes)
        typed = torch.cat([nodes, nn.functional.one_hot(types, len(Node)).to(nodes)], 2) if self.node_types else nodes
        shape = (*types.shape, self.heads, nodes.shape[2] // self.heads)  # a graph may have no nodes
        # a · [q; k] is a term for m plus a term for n, so no (nodes, nodes, width) tensor is needed.
        for_query, for_key = self.attend.weight.chunk(2, dim=1)
        receiving = (self.query(typed).view(shape) * for_query).sum(-1).mT  # (windows, heads, nodes)
        sending = (self.key(typed).view(shape) * for_key).sum(-1).mT
        scores = nn.functional.leaky_relu(receiving[..., None] + sending[:, :, None], _LEAKY_SLOPE)
        weights = self.dropout(scores.masked_fill(~adjacency[:, None], -torch.inf).softmax(-1))
        mixed = weights @ self.value(nodes).view(shape).transpose(1, 2)
        return nn.functional.elu(mixed.transpose(1, 2).flatten(2))


def _projections(config: QuISGConfig) -> tuple[int, nn.Module, nn.Module]:
    """The working width, the way down to it and the way back. At the paper's full width there are no such maps."""
    width = config.encoder_config.hidden_size
    if config.graph_width is None:
        return width, nn.Identity(), nn.Identity()
    return config.graph_width, nn.Linear(width, config.graph_width), ZeroLinear(config.graph_width, width, bias=False)


class GraphNetwork(nn.Module):
    """Runs attention over the graph, then adds each dialogue node's state to the tokens that it came from."""

    def __init__(self, config: QuISGConfig) -> None:
        super().__init__()
        width, self.narrow, self.write_back = _projections(config)
        self.layers = nn.ModuleList(
            GraphAttentionLayer(width, config.graph_heads, config.node_types, config.graph_dropout)
            for _ in range(config.graph_layers)
        )

    def forward(self, states: torch.Tensor, graph: Graph) -> torch.Tensor:
        types, members, adjacency = (torch.as_tensor(array, device=states.device) for array in graph)
        members = members.to(states.dtype)
        nodes = members @ self.narrow(states) / members.sum(2, keepdim=True).clamp(min=1)
        for layer in self.layers:
            nodes = layer(nodes, types, adjacency)
        in_dialogue = types[..., None] >= Node.DIALOGUE_SPEAKER
        return states + self.write_back(members.mT @ (nodes * in_dialogue))


class TransformerLayers(nn.Module):
    """As many plain layers over all tokens as the graph network would have ("w/o All" in the paper)."""

    def __init__(self, config: QuISGConfig) -> None:
        super().__init__()
        width, self.narrow, self.write_back = _projections(config)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, config.graph_heads, 4 * width, config.graph_dropout, "gelu")
            for _ in range(config.graph_layers)
        )

    def forward(self, states: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        tokens = self.narrow(states).transpose(0, 1)
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=~real)
        return states + self.write_back(tokens.transpose(0, 1))
