"""skorch callbacks that every fit uses."""

import math
from typing import Any

from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm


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
