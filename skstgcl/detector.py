"""The estimator. It validates, then delegates."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from skstgcl._base import PanelDetector
from skstgcl._blame.explanation import Explanation, explain_span
from skstgcl._blame.incidents import Tracker, list_incidents
from skstgcl._panel.schema import Match
from skstgcl._panel.spans import excluded_rows, require_rows
from skstgcl._panel.table import Table, read_table
from skstgcl._scoring import readouts
from skstgcl._scoring.encoder import choose_device
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Piece, Run
from skstgcl._settings import Settings, check_device, read_duration
from skstgcl._training.label_free import injected_fault_score
from skstgcl.streaming import Stream

if TYPE_CHECKING:
    from skorch.history import History


class AdaptiveSTGraphDetector(PanelDetector):
    """Detect anomalies in service metrics with a learned, time-varying graph of the services.

    A row of ``X`` is one time step, oldest first. ``X`` may be a pandas or polars frame with
    ``(service, metric)``, ``service__metric`` or plain columns, a ``(time, node, metric)`` array,
    or a 2-D array. NaN and infinite cells count as missing. A row's score depends only on that
    row, the rows before it in ``X``, and the fit.

    Parameters
    ----------
    window_length : int, default=16
        Rows that the graph's similarity, the attention and the forecast look back on, 1 to 1024.
    n_heads : int, default=4
        Attention heads, 1 to 64.
    contamination : "auto" or float, default="auto"
        "auto" sets the threshold for ``false_alarm_rate``, from the last fifth of the training
        rows, on which the network is not fitted. A float in (0, 0.5] is the share of the
        training rows to flag.
    graph : frame, optional
        Known calls, from ``source`` to ``target``. A prior for the learned graph and a guide for
        blame. It may name services that have no metrics.
    n_nodes : int, optional
        Reads columns whose names carry no service as this many nodes, node after node. By
        default each such column is a node.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        "auto" takes CUDA when present. Scoring falls back to the CPU.
    random_state : int or NumPy generator, optional
        The same seed gives the same result on a CPU.
    verbose : int, default=0
        Show a progress bar during a fit.
    false_alarm_rate : float, default=0.005
        The share of normal rows that ``contamination="auto"`` aims to flag, at most 0.1.
    drift_horizon : str, timedelta or int, default="1D"
        How long a shift alarms before it becomes the new normal: a duration, or a number of rows.
        Without timestamps a row counts as a minute. It is at least 60 rows.
    max_epochs : int, default=10
        Training stops sooner if the validation loss stalls. An epoch is at most 40 batches.
    learning_rate : float, default=0.02
        AdamW's peak learning rate.
    callbacks : list of skorch callbacks, optional
        Run during training, beside the built-in ones.

    Attributes
    ----------
    offset_ : float
        ``decision_function(X)`` is ``score_samples(X) - offset_``.
    nodes_ : pandas.Index
        The nodes, in the order of the training columns.
    history_ : skorch.history.History
        One record for each epoch of the latest fit, with ``train_loss`` and ``valid_loss``.
    n_features_in_ : int
        The number of columns seen.
    feature_names_in_ : ndarray of str
        Their names, with ``(service, metric)`` as ``service__metric``. Only after a fit on a frame.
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
        graph: pd.DataFrame | None = None,
        n_nodes: int | None = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
        *,
        false_alarm_rate: float = 0.005,
        drift_horizon: Any = "1D",
        max_epochs: int = 10,
        learning_rate: float = 0.02,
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
        return self._fit(X, exclude, previous=None)

    def partial_fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Continue from the current weights on new rows, take in new series, and recalibrate.

        It trains for a quarter of ``max_epochs``, and needs 200 rows (fewer if the last fit had
        fewer). If it fails, the detector stays as it was. Arguments are as for ``fit``.
        """
        return self._fit(X, exclude, previous=getattr(self, "_model", None))

    def score_samples(self, X: Any) -> np.ndarray:
        """One finite score for each row. Higher is more normal, and a usual row is near 0."""
        return np.concatenate([piece.scores for piece in self._pieces(*self._read(X))])

    def node_scores(self, X: Any) -> pd.DataFrame:
        """A time × node frame. Higher is more normal; a silent node scores 0."""
        table, match = self._read(X)
        return readouts.node_scores(self._model, self._pieces(table, match), table.index)

    def adjacency(self, X: Any, at: Any = None) -> pd.DataFrame:
        """The learned graph at the last row up to ``at`` (default: the last of all).

        Row ``i`` holds the weights, summing to 1, with which node ``i`` draws on the others.
        They are associations, not calls or causes.
        """
        table, match = self._read(X)
        head = table.head(require_rows(table.index, None, at).stop)
        return readouts.last_adjacency(self._model, self._pieces(head, match))

    def observed_and_expected(self, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """``X`` with (node, metric) columns, and the level expected from its rhythm and drift."""
        table, match = self._read(X)
        return readouts.observed_and_expected(self._model, self._pieces(table, match), table.index)

    def explain(self, X: Any, start: Any = None, end: Any = None) -> Explanation:
        """Rank the services and metrics to blame for the rows from ``start`` to ``end``.

        Both are labels of ``X``'s index, and inclusive. Include some rows before the span in
        ``X``: they show what was already off before it. Rows after it are not used.
        """
        table, match = self._read(X)
        span = require_rows(table.index, start, end)
        pieces = self._pieces(table.head(span.stop), match)
        return explain_span(self._model, pieces, span, self.offset_, table.index)

    def incidents(self, X: Any, *, min_duration: Any = 2, cooldown: Any = 10) -> pd.DataFrame:
        """Join flagged rows into incidents.

        An incident has at least ``min_duration`` of flagged rows, and ends when more than
        ``cooldown`` passes without one. Each is a number of rows, or a duration such as "5min".

        The columns are ``start`` and ``end`` (inclusive), ``severity`` (how far the worst score
        lies below the threshold), the leading ``nodes`` and ``metrics``, and ``ongoing``.
        """
        table, match = self._read(X)
        tracker = self._tracker(min_duration, cooldown)
        return list_incidents(self._model, tracker, self._pieces(table, match), table.index)

    def stream(self, *, min_duration: Any = 2, cooldown: Any = 10) -> Stream:
        """Start scoring rows as they arrive. The arguments are as for ``incidents``."""
        check_is_fitted(self)
        return Stream(self._model, self._tracker(min_duration, cooldown), check_device(self.device))

    @property
    def history_(self) -> "History":
        from skorch.history import History

        check_is_fitted(self)
        return History({**epoch, "batches": []} for epoch in self._history)

    def _fit(self, X: Any, exclude: Any, previous: Model | None) -> Self:
        table = read_table(X)
        settings = Settings.check(self._architecture(), self.get_params(deep=False))
        excluded = excluded_rows(exclude, table.index)
        from skstgcl._training.fitting import fit_model  # loads torch and skorch: seconds

        model, history = fit_model(table, excluded, settings, previous)
        offset = -model.threshold.alarm
        if self.contamination != "auto":
            pieces = Run(model).advance(table, model.schema.match(table), settings.device)
            scores = np.concatenate([piece.scores for piece in pieces])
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

    def _pieces(self, table: Table, match: Match) -> Iterator[Piece]:
        return Run(self._model).advance(table, match, self._device())

    def _tracker(self, min_duration: Any, cooldown: Any) -> Tracker:
        rows_in = self._model.clock.rows_in
        least = max(1, rows_in(read_duration("min_duration", min_duration, 1)))
        pause = rows_in(read_duration("cooldown", cooldown, 0))
        return Tracker.start(self._model, self.offset_, least, pause)

    def _device(self) -> str:
        return choose_device(check_device(self.device), must_exist=False)
