"""The user's callbacks as a saved model holds them. Saving must not load skorch."""

import copy
from typing import Any


def without_training_state(callbacks: Any) -> Any:
    """Copies with their parameters only, since a scheduler's state holds the network's tensors.

    By skorch's convention, state has names that end in "_", and each fit makes it anew.
    """
    if type(callbacks) in (list, tuple):
        return type(callbacks)(map(without_training_state, callbacks))
    if isinstance(callbacks, type) or not hasattr(callbacks, "on_train_begin"):
        return callbacks
    bare = copy.copy(callbacks)
    for name in [name for name in vars(bare) if name.endswith("_")]:
        delattr(bare, name)
    return bare
