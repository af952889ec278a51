"""The estimator. It validates, then delegates."""

__lazy_modules__ = [
    "skstgcl._training.fitting",
    "skstgcl._training.label_free",
    "skstgcl._training.net",
]

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from skstgcl._base import PanelDetector
from skstgcl._incidents.explanation import Explanation, explain, totals_of_span
from skstgcl._incidents.incident import leading_nodes, list_incidents
from skstgcl._incidents.inquiry import why_no_page
from skstgcl._incidents.tracker import Tracker
from skstgcl._incidents.windows import windows_in_rows
from skstgcl._scoring import readouts
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.devices import choose_device
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run
from skstgcl._settings import Settings, check_device, read_duration, read_rate
from skstgcl._training.fitting import fit_model
from skstgcl._training.label_free import injected_fault_score
from skstgcl._training.net import as_history
from skstgcl._training.saved_callbacks import without_training_state
from skstgcl._validation.differences import warn_of_unmatched_names
from skstgcl._validation.schema import Match
from skstgcl._validation.spans import excluded_rows, require_rows
from skstgcl._validation.table import Table, read_table
from skstgcl.feedback._effects import informed, informer
from skstgcl.feedback._store import Feedback, check_feedback
from skstgcl.streaming import Stream


class AdaptiveSTGraphDetector(PanelDetector):
    """Detect anomalies in service metrics with a learned, time-varying graph of the services.

    A row of ``X`` is one time step, oldest first. ``X`` may be a pandas or polars frame with
    ``(service, metric)``, ``service__metric`` or plain columns, a ``(time, node, metric)`` array,
    or a 2-D array. NaN and infinite cells count as missing. A row's score depends only on that
    row, the rows before it in ``X``, and the fit.

    Parameters
    ----------
    window_length : int, default=16
        Rows that the attention looks back on, 1 to 1024. The graph's similarity takes eight
        times as many.
    n_heads : int, default=4
        Attention heads, 1 to 64.
    contamination : "auto" or float, default="auto"
        "auto" sets the threshold for ``false_alarm_rate``. A float in (0, 0.5] is the share of
        the training rows to flag.
    graph : frame or list of (caller, callee) pairs, optional
        Known calls; in a frame, from ``source`` to ``target``. A prior for the learned graph and a
        guide for blame. It may name services that have no metrics.
    n_nodes : int, optional
        Reads columns whose names carry no service as this many nodes, node after node. By
        default each such column is a node.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        "auto" takes CUDA when present. Scoring falls back to the CPU.
    random_state : int or NumPy generator, optional
        The same seed gives the same result on a CPU. On a GPU it repeats the starting weights and
        the batches, but not the rounding.
    verbose : int, default=0
        Show a progress bar during a fit.
    hidden_channels : int, default=16
        The width of each service's state in the network, 1 to 1024.
    metric_kinds : "auto", dict or None, default="auto"
        What each metric measures, which decides the direction in which it alarms and whether it
        can page: "latency", "errors", "success", "capacity", "traffic", "resource", "space",
        "headroom", "backlog", "hit_ratio" or "unknown". "auto" reads the names, a dict from metric
        to kind overrides some of them, and None makes all unknown.
    scale_to_zero : list of str, optional
        Services that may go silent, or lose their traffic and replicas, without an alarm.
    false_alarm_rate : str, timedelta or float, default="7D"
        The least time between false incidents that ``contamination="auto"`` aims for. A float,
        at most 0.1, is instead the share of normal rows to flag. ``set_params`` changes it with no
        new fit.
    drift_horizon : str, timedelta or int, default="1D"
        How long a shift alarms before it becomes the new normal: a duration, or a number of rows.
        Without timestamps a row counts as a minute. It is at least 60 rows.
    max_epochs : int, default=10
        Training stops sooner if the validation loss stalls. An epoch is at most 20 batches.
    learning_rate : float, default=0.01
        AdamW's peak learning rate.
    callbacks : list of skorch callbacks, optional
        Run during training. A scheduler, early stopping or gradient clipping replaces the
        built-in one.

    Attributes
    ----------
    offset_ : float
        ``decision_function(X)`` is ``score_samples(X) - offset_``.
    metric_kinds_ : dict
        The kind that each metric was taken for.
    nodes_ : pandas.Index
        The nodes, in the order of the training columns.
    history_ : skorch.history.History
        One record for each epoch of the latest fit, with ``train_loss`` and ``valid_loss``.
    n_features_in_ : int
        The number of columns seen.
    feature_names_in_ : ndarray of str
        Their names, with ``(service, metric)`` as ``service__metric``. Only after a fit on a frame.

    References
    ----------
    The network follows the first, and its contrastive loss the second. The manual's page
    "The method" says where it departs from them.

    1. "Adaptive Graph Construction and Spatiotemporal Contrastive Learning for Intelligent Cloud
       Service Monitoring". Preprint, 2026. <https://www.preprints.org/manuscript/202602.0495/v1>
    2. A. van den Oord, Y. Li and O. Vinyals. "Representation Learning with Contrastive Predictive
       Coding". arXiv:1807.03748, 2018.

    Examples
    --------
    Fit on three days of four services, then make one of them slow for ten minutes.

    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> detector.predict(X)[[10, 25, 50]]
    array([ 1, -1,  1])
    >>> detector.incidents(X)[["start", "nodes", "ending"]]
                    start         nodes     ending
    0 2026-01-08 00:20:00  [storage-03]  recovered
    """

    # Pickles name a class by its module, which must stay valid when inner modules are renamed.
    __module__ = "skstgcl"
    _fitted_type = Model
    _model: Model

    def __init__(
        self,
        window_length: int = 16,
        n_heads: int = 4,
        contamination: str | float = "auto",
        graph: pd.DataFrame | Sequence[tuple[str, str]] | None = None,
        n_nodes: int | None = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
        *,
        hidden_channels: int = 16,
        metric_kinds: str | dict[str, str] | None = "auto",
        scale_to_zero: list[str] | None = None,
        false_alarm_rate: Any = "7D",
        drift_horizon: Any = "1D",
        max_epochs: int = 10,
        learning_rate: float = 0.01,
        callbacks: list[Any] | None = None,
    ) -> None:
        self.window_length = window_length
        self.n_heads = n_heads
        self.contamination = contamination
        self.graph = graph
        self.n_nodes = n_nodes
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.hidden_channels = hidden_channels
        self.metric_kinds = metric_kinds
        self.scale_to_zero = scale_to_zero
        self.false_alarm_rate = false_alarm_rate
        self.drift_horizon = drift_horizon
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.callbacks = callbacks

    def fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Learn what is normal from ``X``. A fit that fails or is interrupted changes nothing.

        ``y`` is ignored. ``exclude`` leaves known incidents out: a frame with ``start`` and ``end``
        columns (inclusive), or one boolean for each row.
        """
        self._fit(X, exclude, previous=None)
        system = self._model.system
        warn_of_unmatched_names(system.schema, system.kinds, system.scale_to_zero)
        return self

    def partial_fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Continue from the current weights on new rows, take in new series, and recalibrate.

        It trains for a quarter of ``max_epochs``, and needs 200 rows (fewer if the last fit had
        fewer). If it fails, the detector stays as it was. Arguments are as for ``fit``.
        """
        return self._fit(X, exclude, previous=getattr(self, "_model", None))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. On a fitted detector, a new ``false_alarm_rate`` holds at once.

        It moves ``offset_``, if ``contamination`` is "auto". Streams that have begun keep their
        threshold. The other parameters, except ``device``, wait for the next fit.
        """
        old = {name: getattr(self, name) for name in ("false_alarm_rate", "contamination")}
        new = {name: params.get(name, value) for name, value in old.items()}
        if not hasattr(self, "_model") or new["contamination"] != "auto" or new == old:
            return super().set_params(**params)
        offset = -self._model.threshold(read_rate(new["false_alarm_rate"]))
        super().set_params(**params)
        self.offset_ = offset
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """One finite score for each row. Higher is more normal, and a usual row is near 0."""
        return np.concatenate([chunk.scores for chunk in self._chunks(*self._read(X))])

    def node_scores(self, X: Any) -> pd.DataFrame:
        """A time × node frame. Higher is more normal, and a usual node is near 0."""
        table, match = self._read(X)
        return readouts.node_scores(self._model, self._chunks(table, match), table.index)

    def adjacency(self, X: Any, at: Any = None) -> pd.DataFrame:
        """The learned graph at the last row up to ``at`` (default: the last of all).

        Row ``i`` holds the weights, summing to 1, with which node ``i`` draws on the others.
        They are associations, not calls or causes.
        """
        table, match = self._read(X)
        head = table.head(require_rows(table.index, None, at).stop)
        return readouts.last_adjacency(self._model, self._chunks(head, match))

    def observed_and_expected(self, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """``X`` with (node, metric) columns, and what its baseline and the network expect."""
        table, match = self._read(X)
        return readouts.observed_and_expected(self._model, self._chunks(table, match), table.index)

    def explain(
        self, X: Any, start: Any = None, end: Any = None, *, feedback: Feedback | None = None
    ) -> Explanation:
        """Rank the services and metrics to blame for the rows from ``start`` to ``end``.

        Both are labels of ``X``'s index, and inclusive. Include some rows before the span in
        ``X``: they show what was already off before it. Rows after it are not used.

        With ``feedback``, the confirmed incidents that look like this one move the blame.
        """
        check_feedback(feedback)
        table, match = self._read(X)
        span = require_rows(table.index, start, end)
        chunks = self._chunks(table.head(span.stop), match)
        seen = explain(self._model, totals_of_span(self._model, chunks, span), table.index.take)
        first, last = table.index.take([span.start, span.stop - 1]).tolist()
        return informed(replace(seen, start=first, end=last), feedback)

    def incidents(
        self,
        X: Any,
        *,
        min_duration: Any = 2,
        cooldown: Any = 10,
        maintenance: Any = None,
        feedback: Feedback | None = None,
    ) -> pd.DataFrame:
        """Join flagged rows into incidents.

        An incident has at least ``min_duration`` of flagged rows, and ends when more than
        ``cooldown`` passes without one. Each is a number of rows, or a duration such as "5min".

        Faults in different services that begin apart are separate incidents, and may overlap.

        ``maintenance`` gives windows of planned work, in which their services open no incident: a
        frame with ``start``, ``end`` (inclusive) and optionally ``services``, or a list of such
        tuples. A window with no services holds for all.

        With ``feedback``, confirmed incidents move the blame of those that look like them, and
        dismissed ones make them notices.

        The columns are ``start`` and ``end`` (inclusive), ``severity``, the leading ``nodes`` and
        ``metrics``, ``ongoing``, ``ending``, ``changes``, ``urgency`` ("page" or "notice"),
        ``time_left`` and ``summary``, as in ``streaming.Incident``.
        """
        table, match = self._read(X)
        tracker = self._tracker(min_duration, cooldown)
        tracker.windows = windows_in_rows(maintenance, self._model.schema.nodes, table)
        inform = informer(check_feedback(feedback))
        return list_incidents(self._model, tracker, self._chunks(table, match), table.index, inform)

    def why_no_page(
        self,
        X: Any,
        service: Any,
        start: Any = None,
        end: Any = None,
        *,
        min_duration: Any = 2,
        cooldown: Any = 10,
        maintenance: Any = None,
    ) -> str:
        """Say what was seen of a service from ``start`` to ``end``, and what held a page back.

        The sentence begins with "Too small", "Too brief", "Too few requests", "Explained by load",
        "A harmless kind", "Accepted", "In maintenance" or "Not scored", or else says that there
        was a page. The span is as for ``explain``, and the rest as for ``incidents``.
        """
        table, match = self._read(X)
        span, tracker = require_rows(table.index, start, end), self._tracker(min_duration, cooldown)
        tracker.windows = windows_in_rows(maintenance, self._model.schema.nodes, table)
        chunks, stamps = self._chunks(table.head(span.stop), match), np.arange(span.stop)
        return why_no_page(
            self._model, tracker, chunks, stamps, span.start, service, table.index.take
        )

    def leading_nodes(self, X: Any) -> pd.Series:
        """For each flagged row, the node that its incident blames so far; None for the others."""
        table, match = self._read(X)
        tracker = self._tracker(2, 10)
        return leading_nodes(self._model, tracker, self._chunks(table, match), table.index)

    def stream(
        self,
        *,
        min_duration: Any = 2,
        cooldown: Any = 10,
        maintenance: Any = None,
        feedback: Feedback | None = None,
    ) -> Stream:
        """Start scoring rows as they arrive. The arguments are as for ``incidents``."""
        check_is_fitted(self)
        tracker = self._tracker(min_duration, cooldown)
        stream = Stream(self._model, tracker, check_device(self.device))
        stream.maintenance, stream.feedback = maintenance, feedback
        return stream

    @property
    def metric_kinds_(self) -> dict[Any, str]:
        check_is_fitted(self)
        return self._model.system.metric_kinds

    @property
    def history_(self) -> list[dict[str, Any]]:
        check_is_fitted(self)
        return as_history(self._history)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["attributes"]["callbacks"] = without_training_state(self.callbacks)
        return state

    def _fit(self, X: Any, exclude: Any, previous: Model | None) -> Self:
        table = read_table(X)
        settings = Settings.check(self._architecture(), self.get_params(deep=False))
        excluded = excluded_rows(exclude, table.index)
        model, history = fit_model(table, excluded, settings, previous)
        offset = -model.threshold(settings.false_alarm_rate)
        if self.contamination != "auto":
            chunks = Run().advance(model, table, model.schema.match(table), settings.device)
            scores = np.concatenate([chunk.scores for chunk in chunks])
            offset = float(np.quantile(scores[~excluded], float(self.contamination)))
        self._model, self._history, self.offset_ = model, history, offset
        return self

    def _score_without_labels(self, X: Any, sample_weight: Any) -> float:
        table, match = self._read(X)
        check_consistent_length(table.values, sample_weight)
        return injected_fault_score(self._model, table, match, self._device(), sample_weight)

    def _architecture(self) -> str:
        return "adaptive"

    def _read(self, X: Any) -> tuple[Table, Match]:
        check_is_fitted(self)
        table = read_table(X)
        match = self._model.schema.match(table)
        self._model.warn_of_differences(table, match)
        return table, match

    def _chunks(self, table: Table, match: Match) -> Iterator[Chunk]:
        return Run().advance(self._model, table, match, self._device())

    def _tracker(self, min_duration: Any, cooldown: Any) -> Tracker:
        rows_in = self._model.clock.rows_in
        least = max(1, rows_in(read_duration("min_duration", min_duration, 1)))
        pause = rows_in(read_duration("cooldown", cooldown, 0))
        return Tracker.start(self._model, self.offset_, least, pause)

    def _device(self) -> str:
        return choose_device(check_device(self.device), must_exist=False)
