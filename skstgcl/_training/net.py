"""The skorch net, and one training run of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, GradientNormClipping, LRScheduler
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from skstgcl._scoring.threads import threads_for
from skstgcl._training.batches import Batch, Batches
from skstgcl._training.callbacks import KeepBest, Progress, RequireFiniteLoss
from skstgcl.nn import losses
from skstgcl.nn.network import ServiceNetwork

_PATIENCE = 5
_WARM_UP_STEPS = 10


class Objective(torch.nn.Module):
    """Predict the rows as they were before faults were injected, and tell those faults apart."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng

    def forward(
        self, network: ServiceNetwork, inputs: Tensor, targets: Tensor, faulty: Tensor
    ) -> Tensor:
        output, seen = network(inputs), targets.clamp(1, 1).nan_to_num_()
        loss = losses.student_t_loss(targets.nan_to_num() - output.mean, output.log_scale, seen)
        embedding = functional.normalize(network.project(output.states), dim=2, eps=1e-6)
        reports = seen.amax(1).view(-1, *faulty.shape).amax(0)
        others = losses.OTHER_SERVICES_WEIGHT if network.learns_from_faults else len(faulty)
        contrast = losses.info_nce(
            embedding.view(*faulty.shape, -1), reports * (1 - faulty), reports * faulty, others
        )
        return loss + network.contrast_weight * contrast + network.extra_loss(inputs, self.rng)


class GraphNet(NeuralNet):
    """Takes a pair of ``Batches``, for training and validation, in place of X."""

    def get_split_datasets(self, X: tuple[Batches, Batches], y: None = None, **_: Any) -> Any:
        return X

    def get_iterator(self, dataset: Batches, training: bool = False) -> Batches:
        return dataset

    def on_device(self, batch: Batch) -> list[Tensor]:
        tensors = [torch.from_numpy(array) for array in batch]
        if self.device.type == "cuda":  # a copy from pinned memory does not wait for the GPU
            tensors = [tensor.pin_memory() for tensor in tensors]
        return [tensor.to(self.device, non_blocking=True) for tensor in tensors]

    def train_step_single(self, batch: Batch, **_: Any) -> dict[str, Any]:
        loss = self.criterion_(self.module_, *self.on_device(batch))
        loss.backward()
        return {"loss": loss}

    @torch.no_grad()
    def validation_step(self, batch: Batch, **_: Any) -> dict[str, Any]:
        return {"loss": self.criterion_(self.module_, *self.on_device(batch))}

    def run_single_epoch(
        self, iterator: Batches, training: bool, prefix: str, step_fn: Any, **_: Any
    ) -> None:
        """skorch's loop reads each batch's loss, which stalls a GPU. This reads them together."""
        records, batch_losses = [], []
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=training)
            step = step_fn(batch)
            self.history.record_batch(f"{prefix}_batch_size", batch.faulty.shape[1])
            records.append(self.history[-1]["batches"][-1])
            batch_losses.append(step["loss"].detach())
            self.notify("on_batch_end", batch=batch, training=training, **step)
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

    def rate(step: int) -> float:
        return min(1.0, (step + 1) / _WARM_UP_STEPS, 2 * (1 - step / n_steps))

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
            callbacks=[
                ("finite_loss", RequireFiniteLoss()),
                ("clip", GradientNormClipping(1.0)),
                ("schedule", LRScheduler("LambdaLR", step_every="batch", lr_lambda=rate)),
                ("keep_best", KeepBest()),
                ("progress", Progress(bar)),
                *callbacks,
                ("early_stopping", EarlyStopping(patience=_PATIENCE, threshold_mode="abs")),
            ],
        ).initialize()
        _fit(net, training, validation)
    return [
        {name: value for name, value in epoch.items() if isinstance(value, bool | int | float)}
        for epoch in net.history
    ]


def _fit(net: GraphNet, training: Batches, validation: Batches) -> None:
    """``net.fit``, which would take Ctrl-C for a callback's wish to stop and swallow it."""
    net.notify("on_train_begin", X=training, y=None)
    try:
        net.fit_loop((training, validation))
    except KeyboardInterrupt as interrupt:
        if not _raised_by_early_stopping(interrupt):
            raise
    net.notify("on_train_end", X=training, y=None)


def _raised_by_early_stopping(interrupt: KeyboardInterrupt) -> bool:
    trace = interrupt.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    stopper = trace.tb_frame.f_locals.get("self") if trace else None
    return isinstance(stopper, EarlyStopping) and stopper.misses_ >= stopper.patience
