"""The network's parts against plain loops and against the libraries' own layers."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.testing import assert_close
from torch_geometric.nn import GraphConv

from skstgcl import nn
from skstgcl.nn import losses
from skstgcl.nn.graph import QUIET_ENERGY
from skstgcl.nn.recurrence import NodeGRU
from skstgcl.nn.windows import window_sum

NEIGHBOURS = torch.tensor([[1, 2], [0, 3], [3, 1], [2, 0]])


def noise(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def randomised(module):
    for seed, parameter in enumerate(module.parameters()):
        parameter.data = 0.4 * noise(*parameter.shape, seed=seed)
    return module


@given(length=st.integers(1, 40), extra=st.integers(0, 9))
def test_window_sum(length, extra):
    rows = noise(length + extra, 2)
    expected = torch.stack([rows[start : start + length].sum(0) for start in range(extra + 1)])
    assert_close(window_sum(rows, length), expected)


@pytest.mark.parametrize("window", [1, 3, 16])
def test_adjacency(window):
    graph, signal = randomised(nn.AdaptiveGraph(4, 2, window)), noise(7, 1, 4)
    graph.neighbours.copy_(NEIGHBOURS)
    adjacency = graph(signal, {})
    for t, i in np.ndindex(7, 4):
        past, logits = signal[max(0, t - window + 1) : t + 1, 0], []
        for k, j in enumerate(NEIGHBOURS[i]):
            a, b = past[:, i], past[:, j]
            cosine = a @ b / math.sqrt((a @ a + QUIET_ENERGY) * (b @ b + QUIET_ENERGY))
            logits.append((cosine * graph.edge_weight[i, k] + graph.edge_bias[i, k]).exp())
        assert_close(adjacency[t, 0, i], torch.stack(logits) / sum(logits))


def test_convolution():
    layer, x, weight = randomised(nn.NeighbourGraphConv(3, 5)), noise(4, 3), noise(4, 2, seed=9)
    output = layer(x, NEIGHBOURS, weight)
    for i in range(4):
        gathered = sum(weight[i, k] * x[j] for k, j in enumerate(NEIGHBOURS[i]))
        own = layer.lin_root.weight @ x[i]
        assert_close(output[i], layer.lin_rel.weight @ gathered + layer.lin_rel.bias + own)
    stock = GraphConv(3, 5)
    stock.load_state_dict(layer.state_dict())
    edges = torch.stack([NEIGHBOURS.flatten(), torch.arange(4).repeat_interleave(2)])
    assert_close(output, stock(x, edges, weight.flatten()))


def test_gru_and_its_gradient():
    layer, x = randomised(NodeGRU(5)), noise(9, 2, 3, 5)
    ours, stock = layer(x, {}), layer.gru(x.flatten(1, 2))[0].view_as(x)
    assert_close(ours, stock)
    gradients = (torch.autograd.grad(y.square().sum(), layer.parameters()) for y in (ours, stock))
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("n_heads", [1, 4, 6])
def test_attention(n_heads):
    layer, x = randomised(nn.SpaceTimeAttention(8, n_heads, window_length=5)), noise(6, 1, 4, 8)
    sources = torch.cat([NEIGHBOURS + 4 * t for t in range(6)])
    output, content = layer(x, sources, {}), layer.content(x[:, 0])
    for i in range(4):
        tokens = torch.stack([*content[[5, 3, 1], i], *content[5, NEIGHBOURS[i]]])
        keys = tokens.view(5, n_heads, -1).transpose(0, 1)
        query = layer.query(x[5, 0, i]).view(n_heads, 1, -1)
        mixed = torch.nn.functional.scaled_dot_product_attention(query, keys, keys)
        assert_close(output[5, 0, i], layer.output(mixed.flatten()))


def test_info_nce():
    z = torch.nn.functional.normalize(noise(5, 3, 4, 6), dim=3)
    kind = torch.tensor(np.random.default_rng(0).choice(3, (5, 3, 4), p=[0.6, 0.3, 0.1]))
    states = list(np.ndindex(5, 3, 4))

    def affinity(state, members):
        centre = sum(z[member] for member in members)
        return math.exp(z[state] @ centre / centre.norm() / losses.TEMPERATURE)

    normal, faulty = ([s for s in states if kind[s] == k] for k in (0, 1))
    terms = []
    for state in normal + faulty:
        _, window, node = state
        own = affinity(state, [s for s in normal if s[1] != window and s[2] == node])
        fault = affinity(state, [s for s in faulty if s[1] != window])
        others = [affinity(state, [s for s in normal if s[2] == n]) for n in {0, 1, 2, 3} - {node}]
        total = own + fault + losses.OTHER_SERVICES_WEIGHT * np.mean(others)
        terms.append(-math.log((own if state in normal else fault) / total))
    loss = nn.info_nce(z, (kind == 0).float(), (kind == 1).float())
    assert loss.item() == pytest.approx(np.mean(terms), rel=1e-5)


def test_forecast_loss_is_students_t():
    error, log_scale = 3 * noise(20), noise(20, seed=1)
    expected = stats.t.logpdf(0, 4) - stats.t.logpdf(error, 4, scale=log_scale.exp())[:10].mean()
    loss = nn.forecast_loss(error, log_scale, (torch.arange(20) < 10).float())
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.fixture
def network():
    network = randomised(nn.STGraphNetwork(4, 3, 2, width=8, n_heads=3, window_length=5))
    network.graph.neighbours.copy_(NEIGHBOURS)
    network.step_size.fill_(1)
    return network


def test_each_loss_reaches_the_graph_and_every_weight_is_used(network):
    output, faulty = network(noise(12, 3, 3, 4)), (noise(12, 3, 4) > 1).float()
    contrast = nn.info_nce(output.embedding, 1 - faulty, faulty)
    forecast = nn.forecast_loss(output.error, output.log_scale, output.has_error)
    for loss in (contrast, forecast):
        (gradient,) = torch.autograd.grad(loss, network.graph.edge_weight, retain_graph=True)
        assert gradient.abs().min() > 0
    (contrast + forecast).backward()
    assert [name for name, p in network.named_parameters() if not p.grad.any()] == []


def test_memory_continues_a_sequence(network):
    x, memory = noise(12, 2, 3, 4), {}
    x[4, 0, 1] = torch.nan
    parts = [network(rows, memory) for rows in x.split([1, 2, 9])]
    for whole, *pieces in zip(network(x), *parts, strict=True):
        assert_close(torch.cat(pieces), whole)
