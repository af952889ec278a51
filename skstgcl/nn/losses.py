"""The contrastive and the predictive loss."""

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURE = 0.2
OTHER_SERVICES_WEIGHT = 0.1
MOST_OTHER_SERVICES = 16
_TAIL_DEGREES = 4


def info_nce(
    embedding: Tensor, normal: Tensor, faulty: Tensor, others_weight: float = OTHER_SERVICES_WEIGHT
) -> Tensor:
    """Contrast each state with the mean directions of the batch's other sequences.

    A normal state's positive is its own service in those sequences; its negatives are their faulty
    states and the other services. A faulty state's positive is the faulty states.

    ``embedding`` is (node, sequence, time, channel) of unit length. ``normal`` and ``faulty`` are
    (node, sequence, time) masks of 0 and 1; a state that is neither is left out.
    """
    normal_total, faulty_total = (torch.stack([normal, faulty], dim=2) @ embedding).unbind(2)
    faulty_total = faulty_total.sum(0, keepdim=True).expand_as(normal_total)
    totals = torch.stack([normal_total, faulty_total], dim=2)  # (node, sequence, 2, channel)
    rest = functional.normalize(totals.sum(1, keepdim=True) - totals, dim=3, eps=1e-3)
    own, fault = (rest / TEMPERATURE @ embedding.mT).unbind(2)

    # An even sample of the services keeps the cost linear in their number.
    nodes = torch.arange(len(embedding), device=embedding.device)
    stride = -(-len(nodes) // MOST_OTHER_SERVICES)
    services = functional.normalize(normal_total.sum(1)[::stride], dim=1, eps=1e-3)
    is_other = (nodes[::stride].unsqueeze(1) != nodes).float()
    share = is_other / is_other.sum(0).clamp(min=1)
    affinity = (services / TEMPERATURE @ embedding.flatten(0, 2).T).exp().view(-1, *normal.shape)
    others = (affinity * share[:, :, None, None]).sum(0)

    partition = (own.exp() + fault.exp() + others_weight * others).log()
    losses = normal * (partition - own) + faulty * (partition - fault)
    return losses.sum() / (normal + faulty).sum().clamp(min=1)


def student_t_loss(error: Tensor, log_scale: Tensor, weight: Tensor) -> Tensor:
    """The negative log likelihood, whose heavy tail keeps spikes in the history from ruling it."""
    squared = (error * (-log_scale).exp()).square()
    losses = (_TAIL_DEGREES + 1) / 2 * (squared / _TAIL_DEGREES + 1).log() + log_scale
    return (losses * weight).sum() / weight.sum().clamp(min=1)
