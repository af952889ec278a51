"""The network's parts against plain loops and against the libraries' own layers."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skstgcl._scoring.averages import Averages
from skstgcl.nn.recurrence import DILATION, NodeGRU
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from torch_geometric.nn import GraphConv

from skstgcl import nn
from skstgcl._training.net import Objective
from skstgcl.nn import losses
from skstgcl.nn.baselines.transformer import Block
from skstgcl.nn.graph import QUIET_ENERGY
from skstgcl.nn.weights import ARCHITECTURES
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
    rows = noise(2, length + extra)
    expected = [rows[:, start : start + length].sum(1) for start in range(extra + 1)]
    assert_close(window_sum(rows, length), torch.stack(expected, dim=1))


@given(n_rows=st.integers(1, 200), span=st.integers(1, 300))
def test_moving_average(n_rows, span):
    values = noise(n_rows + 1, 2).double().numpy()
    expected = pd.DataFrame(values).ewm(span=span, adjust=False).mean()[1:]
    np.testing.assert_allclose(Averages(span)(values[None, 1:], values[None, :1])[0], expected)


@pytest.mark.parametrize("window", [1, 3, 16])
def test_adjacency(window):
    graph, signal = randomised(nn.AdaptiveGraph(4, 2, window)), noise(4, 1, 7)
    graph.neighbours.copy_(NEIGHBOURS.T)
    adjacency = graph(signal, {})
    for t, i in np.ndindex(7, 4):
        past, logits = signal[:, 0, max(0, t - window + 1) : t + 1], []
        for k, j in enumerate(NEIGHBOURS[i]):
            a, b = past[i], past[j]
            cosine = a @ b / math.sqrt((a @ a + QUIET_ENERGY) * (b @ b + QUIET_ENERGY))
            logits.append((cosine * graph.edge_weight[k, i] + graph.edge_bias[k, i]).exp())
        assert_close(adjacency[:, i, 0, t], torch.cat(logits)[:, 0] / sum(logits).squeeze())


def test_convolution_and_its_gradient():
    layer, stock = randomised(nn.NeighbourGraphConv(3)), GraphConv(3, 3)
    stock.lin_root.weight.data = layer.own.weight.data
    stock.lin_rel.weight.data, stock.lin_rel.bias.data = layer.others.weight, layer.own.bias[:, 0]
    x, weight = noise(3, 4, 1, 1).requires_grad_(), noise(2, 4, 1, 1, seed=9).requires_grad_()
    edges = torch.stack([NEIGHBOURS.T.flatten(), torch.arange(4).repeat(2)])
    rows = x.flatten(1).T
    ours = layer(x, edges, weight).flatten(1).T
    theirs = rows + stock(rows, edges, weight.flatten()).relu()
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y.square().sum(), [x, weight]) for y in (ours, theirs)))


@pytest.mark.parametrize("n_rows", [1, 4, 11])
def test_gru_is_torchs_cell_on_every_fourth_row(n_rows):
    layer, x, cell = randomised(NodeGRU(5)), noise(5, 3, 2, n_rows), torch.nn.GRUCell(10, 5)
    halve_new = torch.tensor([1, 1, 0.5]).repeat_interleave(5).unsqueeze(1)
    cell.weight_ih.data = layer.drive.weight * halve_new
    cell.weight_hh.data = layer.recall_weight * halve_new
    cell.bias_ih.data, cell.bias_hh.data = (layer.drive.bias * halve_new)[:, 0], torch.zeros(15)
    output, states = layer(x, {}), [torch.zeros(6, 5)] * DILATION
    for t in range(n_rows):
        recent = x[..., max(0, t - DILATION + 1) : t + 1].sum(3) / DILATION
        states.append(cell(torch.cat([x[..., t], recent]).flatten(1).T, states[-DILATION]))
        assert_close(output[..., t].flatten(1).T, states[-1])


@pytest.mark.parametrize("n_heads", [1, 4, 6])
def test_attention(n_heads):
    layer, x = randomised(nn.SpaceTimeAttention(8, n_heads, window_length=5)), noise(8, 4, 1, 6)
    output, (queries, content) = layer(x, NEIGHBOURS.T, {}), layer.project(x[:, :, 0]).chunk(2)
    for i in range(4):
        tokens = torch.cat([content[:, i, [3, 1]], content[:, NEIGHBOURS[i], 5]], dim=1)
        keys = tokens.view(n_heads, -1, 4).mT
        mixed = scaled_dot_product_attention(queries[:, i, 5].view(n_heads, 1, -1), keys, keys)
        assert_close(output[:, i, 0, 5], layer.output.weight @ mixed.flatten())


def test_transformer_block_is_torchs():
    block, x = randomised(Block(8, 2)), noise(8, 5, 3)
    stock = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, norm_first=True)
    for name in ("weight", "bias"):
        parts = [getattr(layer, name) for layer in (block.query, block.keys_and_values)]
        getattr(stock.self_attn, f"in_proj_{name}").data = torch.cat(parts).squeeze()
        theirs = (stock.self_attn.out_proj, stock.linear1, stock.linear2)
        for layer, ours in zip(theirs, (block.output, block.expand, block.contract), strict=True):
            getattr(layer, name).data = getattr(ours, name).squeeze()
    assert_close(block(x, x).permute(1, 2, 0), stock(x.permute(1, 2, 0)))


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
    kind = kind.transpose(0, 2)
    loss = nn.info_nce(z.permute(3, 2, 1, 0), (kind == 0).float(), (kind == 1).float())
    assert loss.item() == pytest.approx(np.mean(terms), rel=1e-5)


def test_forecast_loss_is_students_t():
    error, log_scale = 3 * noise(20), noise(20, seed=1)
    expected = stats.t.logpdf(0, 4) - stats.t.logpdf(error, 4, scale=log_scale.exp())[:10].mean()
    loss = nn.forecast_loss(error, log_scale, (torch.arange(20) < 10).float())
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def make_network(architecture):
    network = randomised(ARCHITECTURES[architecture](4, 3, 2, width=8, n_heads=3, window_length=5))
    network.graph.neighbours.copy_(NEIGHBOURS.T)
    network.step_size.fill_(1)
    return network


def training_loss(network, device="cpu"):
    faulty = (noise(4, 3, 12) > 1).float().to(device)
    deviation = noise(3, 4, 3, 12).to(device)
    deviation[:, 0, 0, 3] = torch.nan
    return Objective(np.random.default_rng(0))(network, deviation, 1 - faulty, faulty)


def test_each_loss_reaches_the_graph():
    network = make_network("adaptive")
    output, faulty = network(noise(3, 4, 3, 12)), (noise(4, 3, 12) > 1).float()
    contrast = nn.info_nce(output.embedding, 1 - faulty, faulty)
    forecast = nn.forecast_loss(output.error, torch.zeros(()), output.has_error)
    for loss in (contrast, forecast):
        (gradient,) = torch.autograd.grad(loss, network.graph.edge_weight, retain_graph=True)
        assert gradient.abs().min() > 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_weight_is_trained(architecture):
    network = make_network(architecture)
    training_loss(network).backward()
    idle = {name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()}
    assert {name.split(".")[0] for name in idle} == (
        {"forecast"} if architecture == "paper" else set()
    )


def test_a_training_step_reads_no_value_back_from_the_device():
    """Meta tensors have no values, so anything that would make a GPU wait for one raises."""
    network = make_network("adaptive").to("meta")
    training_loss(network, "meta").backward()
    assert network.graph.edge_weight.grad.is_meta


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_memory_continues_a_sequence(architecture):
    network, x, memory = make_network(architecture), noise(3, 4, 2, 12), {}
    x[1, :, 0, 4] = torch.nan
    parts = [network(rows.contiguous(), memory) for rows in x.split([1, 2, 9], dim=3)]
    for whole, *pieces in zip(network(x), *parts, strict=True):
        if whole is not None:
            assert_close(torch.cat(pieces, dim=3), whole, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("architecture", ["bilstm", "bert"])
def test_bidirectional_encoders_see_the_trailing_window_and_no_more(architecture):
    states = noise(8, 4, 1, 12).requires_grad_()
    encoded, _ = make_network(architecture).encode(states, None, {})
    (gradient,) = torch.autograd.grad(encoded[:, 0, 0, 7].square().sum(), states)
    assert gradient.abs().sum(0)[:, 0].nonzero().tolist() == [[0, t] for t in range(3, 8)]
