"""The network's parts against plain loops and against the libraries' own layers."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from torch_geometric.nn import DenseGATConv, DenseGraphConv

from skstgcl import nn
from skstgcl._blocks import in_blocks
from skstgcl._scoring import regression
from skstgcl._training.net import Objective
from skstgcl.nn import losses, weights
from skstgcl.nn.baselines.layers import GraphAttention, MeanGraphConv
from skstgcl.nn.network import Sizes
from skstgcl.nn.weights import ARCHITECTURES
from skstgcl.nn.windows import trailing_mean

SIZES = Sizes(
    n_metrics=2, n_nodes=4, n_neighbours=2, hidden_channels=8, n_heads=3, window_length=12, block=4
)
SOURCES = torch.tensor([[1, 2, 3, 0, 6, 7, 4, 5], [2, 3, 4, 5, 7, 0, 1, 2]])


def noise(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def randomised(module):
    for seed, parameter in enumerate(module.parameters()):
        parameter.data = 0.4 * noise(*parameter.shape, seed=seed)
    return module


def with_edges(graph):
    graph.sources.copy_(SOURCES)
    graph.is_edge.fill_(1)
    graph.correlation.copy_(noise(*graph.correlation.shape).tanh())
    return graph


def make_network(architecture):
    network = randomised(ARCHITECTURES[architecture](SIZES))
    with_edges(network.graph)
    return network


@given(n_steps=st.integers(1, 100), decay=st.floats(0.01, 0.99))
def test_trailing_mean(n_steps, decay):
    steps, means = noise(3, n_steps), [noise(3, seed=1)]
    for step in steps.T:
        means.append(decay * means[-1] + (1 - decay) * step)
    assert_close(trailing_mean(steps, means[0][:, None], decay), torch.stack(means, dim=1))


@pytest.mark.parametrize("window", [1, 5])
def test_adjacency(window):
    graph, x = with_edges(randomised(nn.AdaptiveGraph(8, 2, window))), noise(8, 4, 1, 6)
    adjacency, _ = graph(x, {})
    keep = math.exp(-1 / window)
    for target in range(8):
        members = x[[target, *SOURCES[:, target]], :, 0]
        products, squares = graph.correlation[:, target, 0, 0], torch.ones(3)
        weight, bias = graph.edge_weight[:, target, 0, 0], graph.edge_bias[:, target, 0, 0]
        for block, rows in enumerate(members.unbind(2)):
            cosine = products / (squares[0] * squares[1:]).sqrt()
            assert_close(adjacency[:, target, 0, block], (cosine**2 * weight + bias).softmax(0))
            products = keep * products + (1 - keep) * (rows[0] * rows[1:]).mean(1)
            squares = keep * squares + (1 - keep) * rows.square().mean(1)


def test_convolution_and_its_gradient():
    edges = with_edges(nn.AdaptiveGraph(8, 2, 1)).edge_index
    x, weight = noise(8, 4, 1, 1).requires_grad_(), noise(2, 8, 1, 1, seed=9).requires_grad_()
    ours = nn.NeighbourGraphConv()(x, edges, weight).flatten(1)
    theirs = torch.zeros(8, 8).index_put(tuple(edges.flip(0)), weight.flatten()) @ x.flatten(1)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y.square().sum(), [x, weight]) for y in (ours, theirs)))


def edges_and_adjacency():
    edges = with_edges(nn.AdaptiveGraph(8, 2, 1)).edge_index
    return edges, torch.zeros(8, 8).index_put(tuple(edges.flip(0)), torch.ones(16))


def test_the_gnn_layer_equals_torch_geometrics_dense_one():
    (edges, adjacency), x = edges_and_adjacency(), noise(8, 6)
    ours, theirs = randomised(MeanGraphConv(6)), DenseGraphConv(6, 6, aggr="mean")
    theirs.load_state_dict(ours.state_dict())
    assert_close(ours(x, edges), theirs(x, adjacency)[0])


@pytest.mark.parametrize(("n_heads", "channels"), [(2, 3), (4, 6)])
def test_the_gat_layer_equals_torch_geometrics_dense_one(n_heads, channels):
    (edges, adjacency), x = edges_and_adjacency(), noise(8, 6)
    ours = randomised(GraphAttention(6, n_heads))
    theirs = DenseGATConv(6, channels, n_heads, concat=channels < 6)
    for name, parameter in theirs.named_parameters():
        parameter.data = ours.get_parameter(name).data.view_as(parameter)
    assert_close(ours(x, edges), theirs(x, adjacency, add_loop=False)[0] + ours.res(x))


@pytest.mark.parametrize("n_heads", [1, 4, 6])
def test_attention(n_heads):
    layer, x = randomised(nn.WindowAttention(8, n_heads, window_length=5)), noise(3, 7, 8)
    query, keys, values = layer.project(x[:, -5:]).view(3, 5, 3, n_heads, -1).permute(2, 0, 3, 1, 4)
    position = layer.position.view(5, n_heads).T[:, None]
    mixed = scaled_dot_product_attention(query[:, :, -1:], keys, values, attn_mask=position)
    assert_close(layer(x, {})[:, -1], layer.output(mixed.flatten(1)))


def test_info_nce():
    z = torch.nn.functional.normalize(noise(4, 3, 5, 6), dim=3)
    kind = torch.tensor(np.random.default_rng(0).choice(3, (4, 3, 5), p=[0.6, 0.3, 0.1]))

    def affinity(state, members):
        centre = sum(z[member] for member in members)
        return math.exp(z[state] @ centre / centre.norm() / losses.TEMPERATURE)

    normal, faulty = ([s for s in np.ndindex(4, 3, 5) if kind[s] == k] for k in (0, 1))
    terms = []
    for state in normal + faulty:
        node, sequence, _ = state
        own = affinity(state, [s for s in normal if s[1] != sequence and s[0] == node])
        fault = affinity(state, [s for s in faulty if s[1] != sequence])
        others = [affinity(state, [s for s in normal if s[0] == n]) for n in {0, 1, 2, 3} - {node}]
        total = own + fault + losses.OTHER_SERVICES_WEIGHT * np.mean(others)
        terms.append(-math.log((own if state in normal else fault) / total))
    loss = nn.info_nce(z, (kind == 0).float(), (kind == 1).float())
    assert loss.item() == pytest.approx(np.mean(terms), rel=1e-5)


def test_predictive_loss_is_students_t():
    error, log_scale = 3 * noise(20), noise(20, seed=1)
    expected = stats.t.logpdf(0, 4) - stats.t.logpdf(error, 4, scale=log_scale.exp())[:10].mean()
    loss = nn.student_t_loss(error, log_scale, (torch.arange(20) < 10).float())
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_an_untrained_network_starts_as_a_ridge_regression():
    rng = np.random.default_rng(0)
    rows = (rng.uniform(-1, 1, (500, 1)) + rng.uniform(-1, 1, (500, 8))).astype(np.float32)
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    signals = regression.unit_rows(rows.reshape(500, 2, 4), np.ones((2, 4), np.float32))
    graph = regression.graph_weights(signals, SOURCES.numpy())
    network = weights.build("adaptive", SIZES, weights.draw("adaptive", SIZES, graph, rng), "cpu")
    mean = network(torch.tensor(in_blocks(rows[None, :4]))).mean.detach()
    for target, sources in enumerate(SOURCES.T.numpy()):
        ridge = Ridge(alpha=0.2 * len(rows)).fit(rows[:, sources], rows[:, target])
        np.testing.assert_allclose(
            mean[target].ravel(), ridge.predict(rows[:4, sources]), atol=1e-4
        )


def training_loss(network, device="cpu"):
    targets, faulty = noise(8, 4, 3, 6).to(device), (noise(4, 3, 6) > 1).float().to(device)
    targets[0, 3, 0, 0] = torch.nan
    return Objective(np.random.default_rng(2))(
        network, targets + 1, targets, faulty, noise(4, 3, 6).to(device)
    )[0]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_weight_in_use_is_trained(architecture):
    network = make_network(architecture)
    training_loss(network).backward()
    idle = {name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()}
    assert {name.split(".")[0] for name in idle} == (set() if network.uses_graph else {"graph"})


def test_a_training_step_reads_no_value_back_from_the_device():
    """Meta tensors have no values, so anything that would make a GPU wait for one raises."""
    network = make_network("adaptive").to("meta")
    training_loss(network, "meta").backward()
    assert network.graph.edge_weight.grad.is_meta


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_memory_continues_a_sequence(architecture):
    network, x, memory = make_network(architecture), noise(8, 4, 2, 12), {}
    x[1, :, 0, 4] = torch.nan
    parts = [network(blocks.contiguous(), memory) for blocks in x.split([1, 2, 9], dim=3)]
    for name in ("mean", "log_scale"):
        pieces = torch.cat([getattr(part, name) for part in parts], dim=3)
        assert_close(pieces, getattr(network(x), name), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_an_unfinished_block_is_predicted_as_it_will_be(architecture):
    network, x, memory = make_network(architecture), noise(8, 4, 1, 3), {}
    expected = network(x)
    for number in range(3):
        block = x[..., [number]]
        for n_rows in (1, 3):
            begun = torch.where(torch.arange(4).view(4, 1, 1) < n_rows, block, torch.nan)
            found = network.predict_unfinished(begun, memory)
            assert_close(found.mean[:, :n_rows], expected.mean[:, :n_rows, :, [number]])
            assert_close(found.log_scale, expected.log_scale[..., [number]])
        network(block, memory)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_prediction_sees_no_later_row_and_of_the_present_only_its_neighbours(architecture):
    network, x = make_network(architecture), noise(8, 4, 1, 6).requires_grad_()
    output = network(x)
    (gradient,) = torch.autograd.grad(output.mean[0, 1, 0, 3] + output.log_scale[0, 0, 0, 3], x)
    from_now_on = gradient[:, :, 0, 3:].nonzero().tolist()
    assert from_now_on == ([[1, 1, 0], [2, 1, 0]] if network.uses_graph else [])


@pytest.mark.parametrize("architecture", ["bilstm", "bert"])
def test_bidirectional_encoders_see_the_trailing_window_and_no_more(architecture):
    states = noise(4, 12, 8).requires_grad_()
    encoded = make_network(architecture).encode(states, {})
    (gradient,) = torch.autograd.grad(encoded[0, 7].square().sum(), states)
    assert gradient.abs().sum(2).nonzero().tolist() == [[0, 5], [0, 6], [0, 7]]
