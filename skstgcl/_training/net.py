"""The skorch net, and one training run of it."""

from collections.abc import Sequence
from typing import Any

import skstgcl.nn  # noqa: F401  before skorch, which would load torch-geometric with its warning

# isort: split
import numpy as np
import sklearn
import torch
from sklearn.base import RegressorMixin
from skorch import NeuralNet
from skorch.history import History
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from skstgcl._arrays import to_device, to_host
from skstgcl._scoring.threads import threads_for
from skstgcl._training.batches import Batch, Batches
from skstgcl._training.callbacks import has_stopped_early, with_built_in
from skstgcl.nn import losses
from skstgcl.nn.network import ServiceNetwork


class Objective(torch.nn.Module):
    """Predict the rows as they were before faults were injected, and tell those faults apart."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng

    def forward(
        self, network: ServiceNetwork, inputs: Tensor, targets: Tensor, faulty: Tensor, busy: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the loss and the predictions."""
        output, seen = network(inputs, busy=busy), targets.clamp(1, 1).nan_to_num_()
        loss = losses.student_t_loss(targets.nan_to_num() - output.mean, output.log_scale, seen)
        embedding = functional.normalize(network.project(output.states), dim=2, eps=1e-6)
        reports = seen.amax(1).view(-1, *faulty.shape).amax(0)
        others = losses.OTHER_SERVICES_WEIGHT if network.learns_from_faults else len(faulty)
        contrast = losses.info_nce(
            embedding.view(*faulty.shape, -1), reports * (1 - faulty), reports * faulty, others
        )
        loss = loss + network.contrast_weight * contrast + network.extra_loss(inputs, self.rng)
        return loss, output.mean.detach()


class GraphNet(RegressorMixin, NeuralNet):
    """Takes a pair of ``Batches``, for training and validation, in place of X.

    To the user's callbacks it is a regressor of the observed cells of each batch.
    """

    has_user_callbacks = False

    def get_split_datasets(self, X: tuple[Batches, Batches], y: None = None, **_: Any) -> Any:
        return X

    def get_iterator(self, dataset: Batches, training: bool = False) -> Batches:
        return dataset

    def train_step_single(self, batch: Batch, **_: Any) -> dict[str, Any]:
        loss, predicted = self.criterion_(self.module_, *to_device(batch, self.device))
        loss.backward()
        return {"loss": loss, "y_pred": predicted}

    @torch.no_grad()
    def validation_step(self, batch: Batch, **_: Any) -> dict[str, Any]:
        loss, predicted = self.criterion_(self.module_, *to_device(batch, self.device))
        return {"loss": loss, "y_pred": predicted}

    def run_single_epoch(
        self, iterator: Batches, training: bool, prefix: str, step_fn: Any, **_: Any
    ) -> None:
        """skorch's loop reads each batch's loss, which stalls a GPU. This reads them together,
        unless a user's callback may want them sooner.
        """
        records, batch_losses = [], []
        for batch in iterator:
            pair, is_seen = (batch.inputs, batch.targets), None
            if self.has_user_callbacks:
                inputs, targets = to_host(pair)
                pair = inputs, targets[is_seen := ~np.isnan(targets)]
            self.notify("on_batch_begin", batch=pair, training=training)
            step = step_fn(batch)
            if is_seen is not None:
                step["y_pred"] = step["y_pred"].cpu()[torch.from_numpy(is_seen)]
                self.history.record_batch(f"{prefix}_loss", step["loss"].item())
            self.history.record_batch(f"{prefix}_batch_size", batch.faulty.shape[1])
            records.append(self.history[-1]["batches"][-1])
            batch_losses.append(step["loss"].detach())
            self.notify("on_batch_end", batch=pair, training=training, **step)
        for record, loss in zip(records, torch.stack(batch_losses).tolist(), strict=True):
            record[f"{prefix}_loss"] = loss
        self.history.record(f"{prefix}_batch_count", len(records))


def train(
    network: ServiceNetwork,
    training: Batches,
    validation: Batches,
    *,
    max_epochs: int,
    learning_rate: float,
    callbacks: Sequence[Any],
    verbose: int,
) -> list[dict[str, Any]]:
    """Train ``network`` in place, on its device, and return one record for each epoch."""
    n_steps = max(1, max_epochs * len(training))
    with (
        tqdm(total=n_steps, desc="fit", unit="batch", disable=not verbose) as bar,
        sklearn.config_context(enable_metadata_routing=False),
        torch.enable_grad(),
        threads_for(training.deviation.shape[2]),
    ):
        net = GraphNet(
            network,
            Objective,
            criterion__rng=training.rng.spawn(1)[0],
            optimizer=torch.optim.AdamW,
            optimizer__fused=True,
            lr=learning_rate,
            max_epochs=max_epochs,
            device=network.graph.sources.device,
            verbose=0,
            use_caching=True,  # scoring callbacks cannot draw the same random batches again
            callbacks=with_built_in(callbacks, n_steps, bar),
        ).initialize()
        net.has_user_callbacks = bool(callbacks)
        _fit(net, training, validation)
    return [_plain_numbers(epoch) for epoch in net.history]


def as_history(epochs: list[dict[str, Any]]) -> History:
    return History({**epoch, "batches": []} for epoch in epochs)


def _fit(net: GraphNet, training: Batches, validation: Batches) -> None:
    """``net.fit``, which would take Ctrl-C for a callback's wish to stop and swallow it."""
    net.notify("on_train_begin", X=training, y=None)
    try:
        net.fit_loop((training, validation))
    except KeyboardInterrupt:
        if not has_stopped_early(net):
            raise
    net.notify("on_train_end", X=training, y=None)


def _plain_numbers(epoch: dict[str, Any]) -> dict[str, Any]:
    """The record is saved with the model, which holds no torch object."""
    plain = {k: v.tolist() if isinstance(v, Tensor | np.generic) else v for k, v in epoch.items()}
    return {name: value for name, value in plain.items() if isinstance(value, int | float)}
