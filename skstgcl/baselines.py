"""The paper's baselines, for comparison."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.utils.metaestimators import available_if

from skstgcl.detector import AdaptiveSTGraphDetector

__all__ = ["ENCODERS", "BaselineDetector"]

ENCODERS = ("lstm", "bilstm", "gat", "gnn", "transformer", "bert", "paper")


class BaselineDetector(AdaptiveSTGraphDetector):
    """The detector with another encoder. Input, training, score and threshold are the same.

    It has every method of ``AdaptiveSTGraphDetector``, except that only ``"paper"``
    has an ``adjacency``. All parameters but the first are as there.

    Parameters
    ----------
    encoder : {"lstm", "bilstm", "gat", "gnn", "transformer", "bert", "paper"}, default="lstm"
        The bidirectional ones see only each row's trailing window. ``"bert"`` also learns to
        restore masked steps. ``"paper"`` is the detector's own encoder, trained with InfoNCE
        between services and nothing else.

    References
    ----------
    The first compares these models. The others introduce their layers, in the order above.

    1. "Adaptive Graph Construction and Spatiotemporal Contrastive Learning for Intelligent Cloud
       Service Monitoring". Preprint, 2026. <https://www.preprints.org/manuscript/202602.0495/v1>
    2. S. Hochreiter and J. Schmidhuber. "Long Short-Term Memory". Neural Computation 9(8), 1997.
    3. A. Graves and J. Schmidhuber. "Framewise Phoneme Classification with Bidirectional LSTM and
       Other Neural Network Architectures". Neural Networks 18(5-6), 2005.
    4. P. Veličković et al. "Graph Attention Networks". ICLR, 2018.
    5. C. Morris et al. "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".
       AAAI, 2019.
    6. A. Vaswani et al. "Attention Is All You Need". NeurIPS, 2017.
    7. J. Devlin et al. "BERT: Pre-training of Deep Bidirectional Transformers for Language
       Understanding". NAACL, 2019.

    Examples
    --------
    >>> from skstgcl.baselines import BaselineDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> baseline = BaselineDetector("gat", max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> baseline.predict(X)[[10, 25, 50]]
    array([ 1, -1,  1])
    """

    def __init__(
        self,
        encoder: str = "lstm",
        *,
        window_length: int = 16,
        n_heads: int = 4,
        contamination: str | float = "auto",
        graph: pd.DataFrame | Sequence[tuple[str, str]] | None = None,
        n_nodes: int | None = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
        hidden_channels: int = 16,
        metric_kinds: str | dict[str, str] | None = "auto",
        scale_to_zero: list[str] | None = None,
        false_alarm_rate: Any = "7D",
        drift_horizon: Any = "1D",
        max_epochs: int = 10,
        learning_rate: float = 0.01,
        callbacks: list[Any] | None = None,
    ) -> None:
        super().__init__(
            window_length=window_length,
            n_heads=n_heads,
            contamination=contamination,
            graph=graph,
            n_nodes=n_nodes,
            device=device,
            random_state=random_state,
            verbose=verbose,
            hidden_channels=hidden_channels,
            metric_kinds=metric_kinds,
            scale_to_zero=scale_to_zero,
            false_alarm_rate=false_alarm_rate,
            drift_horizon=drift_horizon,
            max_epochs=max_epochs,
            learning_rate=learning_rate,
            callbacks=callbacks,
        )
        self.encoder = encoder

    @available_if(lambda self: self.encoder == "paper")
    def adjacency(self, X: Any, at: Any = None) -> pd.DataFrame:
        """The learned graph, as for the detector. The other encoders learn none."""
        return super().adjacency(X, at)

    def _architecture(self) -> str:
        if self.encoder not in ENCODERS:
            raise ValueError(f"encoder must be one of {ENCODERS}, not {self.encoder!r}.")
        return self.encoder
