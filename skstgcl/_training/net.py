"""The skorch net, and one training run of it."""

from collections.abc import Sequence
from typing import Any

import sklearn
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, GradientNormClipping, LRScheduler
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from skstgcl._training.batches import Batch, Batches
from skstgcl._training.callbacks import KeepBest, Progress, RequireFiniteLoss
from skstgcl.nn import losses
from skstgcl.nn.network import NetworkOutput, STGraphNetwork

CONTRAST_WEIGHT = 3.0
_PATIENCE = 3
_WARM_UP_STEPS = 10
_CENTROID_BATCHES = 6


class Objective(torch.nn.Module):
    def forward(self, output: NetworkOutput, normal: Tensor, faulty: Tensor) -> Tensor:
        # The row after a fault is left out too: its forecast rests on a faulty value.
        is_calm = (normal * normal.roll(1, 0)).unsqueeze(2)
        forecast = losses.forecast_loss(output.error, output.log_scale, output.has_error * is_calm)
        return forecast + CONTRAST_WEIGHT * losses.info_nce(output.embedding, normal, faulty)


class GraphNet(NeuralNet):
    """Takes a pair of ``Batches``, for training and validation, in place of X."""

    def get_split_datasets(self, X: tuple[Batches, Batches], y: None = None, **_: Any) -> Any:
        return X

    def get_iterator(self, dataset: Batches, training: bool = False) -> Batches:
        return dataset

    def run_batch(self, batch: Batch) -> tuple[NetworkOutput, Tensor, Tensor]:
        """Return the output, and which observed states are normal and which faulty."""
        deviation, faulty = (torch.from_numpy(a.swapaxes(0, 1)).to(self.device) for a in batch)
        observed = 1 - deviation.isnan().all(dim=2).float()
        return self.module_(deviation), observed * (1 - faulty), observed * faulty

    def train_step_single(self, batch: Batch, **_: Any) -> dict[str, Any]:
        output, normal, faulty = self.run_batch(batch)
        loss = self.criterion_(output, normal, faulty)
        loss.backward()
        return {"loss": loss, "y_pred": output}

    @torch.no_grad()
    def validation_step(self, batch: Batch, **_: Any) -> dict[str, Any]:
        output, normal, faulty = self.run_batch(batch)
        return {"loss": self.criterion_(output, normal, faulty), "y_pred": output}


def train(
    network: STGraphNetwork,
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
    ):
        net = GraphNet(
            network,
            Objective,
            optimizer=torch.optim.AdamW,
            optimizer__fused=True,
            lr=learning_rate,
            max_epochs=max_epochs,
            device=network.step_size.device,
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
    _set_fault_direction(net, training)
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


@torch.no_grad()
def _set_fault_direction(net: GraphNet, training: Batches) -> None:
    """Fix InfoNCE's two references, the normal and the faulty mean, for use in scoring."""
    totals = []
    for _ in range(min(_CENTROID_BATCHES, len(training))):
        output, normal, faulty = net.run_batch(training.draw())
        totals.append(losses.window_totals(output.embedding, normal, faulty))
    normal, faulty = (
        functional.normalize(torch.cat(parts).sum(0), dim=1) for parts in zip(*totals, strict=True)
    )
    net.module_.fault_direction.copy_((faulty - normal) / losses.TEMPERATURE)
