"""skorch callbacks that every fit uses, and how the user's own join them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping, GradientNormClipping, LRScheduler
from tqdm.auto import tqdm

_PATIENCE = 5
_WARM_UP_STEPS = 10


def with_built_in(callbacks: Sequence[Any], n_steps: int, bar: tqdm) -> list[Any]:
    """The user's callbacks among the built-in ones. Each replaces the one that does its job."""
    given = [item[1] if isinstance(item, tuple | list) else item for item in callbacks]
    classes = [item if isinstance(item, type) else type(item) for item in given]

    def unless_given(callback: Callback) -> list[Callback]:
        return [] if any(issubclass(kind, type(callback)) for kind in classes) else [callback]

    chooses_weights = any(getattr(callback, "load_best", False) for callback in given)
    rate = partial(_warm_up_and_decay, n_steps)
    return [
        RequireFiniteLoss(),
        *unless_given(GradientNormClipping(1.0)),
        *unless_given(LRScheduler("LambdaLR", step_every="batch", lr_lambda=rate)),
        *([] if chooses_weights else [KeepBest()]),
        Progress(bar),
        *callbacks,
        *unless_given(EarlyStopping(patience=_PATIENCE, threshold_mode="abs")),
    ]


def has_stopped_early(net: NeuralNet) -> bool:
    return any(
        isinstance(callback, EarlyStopping) and callback.misses_ >= callback.patience
        for _, callback in net.callbacks_
    )


def _warm_up_and_decay(n_steps: int, step: int) -> float:
    return min(1.0, (step + 1) / _WARM_UP_STEPS, 2 * (1 - step / n_steps))


class RequireFiniteLoss(Callback):
    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        for name in ("train_loss", "valid_loss"):
            if not math.isfinite(loss := net.history[-1][name]):
                raise FloatingPointError(
                    f"Training diverged: {name} is not finite ({loss}) in epoch "
                    f"{len(net.history)}. Lower learning_rate."
                )


class Progress(Callback):
    """One bar for the whole fit, where skorch's own shows one for each epoch."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """``Checkpoint(f_pickle=...)`` pickles the whole net, and a bar holds an open file."""
        return Callback, ()

    def on_batch_end(self, net: NeuralNet, training: bool = False, **kwargs: Any) -> None:
        self.bar.update(int(training))

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar.set_postfix({name: net.history[-1][name] for name in ("train_loss", "valid_loss")})


class KeepBest(Callback):
    """End with the best epoch's weights, also when training runs its full length."""

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        if net.history[-1]["valid_loss_best"]:
            self.weights_ = {name: w.clone() for name, w in net.module_.state_dict().items()}

    def on_train_end(self, net: NeuralNet, **kwargs: Any) -> None:
        if hasattr(self, "weights_"):
            net.module_.load_state_dict(self.weights_)
