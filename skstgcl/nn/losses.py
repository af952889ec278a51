"""The contrastive and the forecasting loss."""

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURE = 0.2
OTHER_SERVICES_WEIGHT = 0.1
MOST_OTHER_SERVICES = 16
_TAIL_DEGREES = 4


def window_totals(embedding: Tensor, normal: Tensor, faulty: Tensor) -> tuple[Tensor, Tensor]:
    """Sum each window's embeddings: the normal ones for each node, the faulty ones together."""
    totals = embedding.permute(1, 2, 0, 3) @ torch.stack([normal, faulty], dim=3)
    normal_total, faulty_total = totals.permute(3, 2, 0, 1)  # each (width, node, window)
    return normal_total, faulty_total.sum(1, keepdim=True)


def info_nce(
    embedding: Tensor, normal: Tensor, faulty: Tensor, others_weight: float = OTHER_SERVICES_WEIGHT
) -> Tensor:
    """Contrast each state with the mean directions of the batch's other windows.

    A normal state's positive is its own service in those windows; its negatives are their faulty
    states and the other services. A faulty state's positive is the faulty states.

    ``embedding`` is (width, node, window, time) of unit length. ``normal`` and ``faulty`` are
    (node, window, time) masks of 0 and 1; a state that is neither is left out.
    """
    normal_total, faulty_total = window_totals(embedding, normal, faulty)

    def similarity_to_rest(total: Tensor) -> Tensor:
        rest = functional.normalize(total.sum(2, keepdim=True) - total, dim=0, eps=1e-3)
        return (embedding * (rest / TEMPERATURE).unsqueeze(3)).sum(0)

    own, fault = similarity_to_rest(normal_total), similarity_to_rest(faulty_total)

    # An even sample of the services keeps the cost linear in their number.
    nodes = torch.arange(embedding.shape[1], device=embedding.device)
    stride = -(-len(nodes) // MOST_OTHER_SERVICES)
    services = functional.normalize(normal_total.sum(2)[:, ::stride], dim=0, eps=1e-3)
    is_other = (nodes[::stride].unsqueeze(1) != nodes).float()
    share = is_other / is_other.sum(0).clamp(min=1)
    affinity = ((services.T / TEMPERATURE) @ embedding.flatten(1)).exp().view(-1, *normal.shape)
    others = (affinity * share[:, :, None, None]).sum(0)

    partition = (own.exp() + fault.exp() + others_weight * others).log()
    losses = normal * (partition - own) + faulty * (partition - fault)
    return losses.sum() / (normal + faulty).sum().clamp(min=1)


def forecast_loss(error: Tensor, log_scale: Tensor, weight: Tensor) -> Tensor:
    """Student's t likelihood, whose heavy tail keeps incidents in the history from ruling it."""
    squared = (error * (-log_scale).exp()).square()
    losses = (_TAIL_DEGREES + 1) / 2 * (squared / _TAIL_DEGREES).log1p() + log_scale
    return (losses * weight).sum() / weight.sum().clamp(min=1)
