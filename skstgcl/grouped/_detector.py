"""The meta-estimator. joblib does all the scheduling."""

import copy
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from skstgcl._base import PanelDetector
from skstgcl._incidents.explanation import Explanation
from skstgcl._incidents.inquiry import node_number
from skstgcl._migration import upgrade_grouped
from skstgcl._settings import read_calls, read_rate
from skstgcl._validation.calls import require_known_node
from skstgcl._validation.differences import warn_of_unmatched_names
from skstgcl._validation.schema import Schema
from skstgcl._validation.spans import excluded_rows
from skstgcl._validation.table import read_table
from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.feedback._effects import informed
from skstgcl.feedback._store import Feedback, check_feedback
from skstgcl.grouped._merging import merge_explanations, merge_leaders, merge_scores
from skstgcl.grouped._partition import Partition
from skstgcl.grouped._sharing import group_params, shared_alarms
from skstgcl.grouped._split import Split
from skstgcl.grouped._stream import GroupedStream


class GroupedDetector(MetaEstimatorMixin, PanelDetector):
    """Fit and score one detector for each group of services, such as a cluster or a tenant.

    It has the methods of ``AdaptiveSTGraphDetector``. A row is as anomalous as its
    worst group. Each group gets an equal share of the ``false_alarm_rate`` (or of a float
    ``contamination``), so that more groups do not mean more false alarms: with four groups, "7D"
    is 28 days for each.

    Parameters
    ----------
    detector : AdaptiveSTGraphDetector, optional
        Cloned for each group. By default, one with default parameters.
    groups : dict, Series or callable
        Gives each service's group.
    n_jobs : int, optional
        Groups to work on at once, through joblib and so also on Dask.

    Attributes
    ----------
    detectors_ : dict
        Each group's fitted detector.
    offset_, metric_kinds_, nodes_, n_features_in_, feature_names_in_
        As for the detector.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector, GroupedDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> teams = {"network-00": "web", "compute-01": "web", "compute-02": "db", "storage-03": "db"}
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0)
    >>> grouped = GroupedDetector(detector, teams).fit(data.train)
    >>> grouped.detectors_["db"].nodes_.tolist()
    ['compute-02', 'storage-03']
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> grouped.incidents(X)[["start", "nodes", "group"]]
                    start         nodes group
    0 2026-01-08 00:20:00  [storage-03]    db
    """

    __module__ = "skstgcl"
    _fitted_type = Partition
    _upgraded = staticmethod(upgrade_grouped)
    _model: Partition
    detectors_: dict[Hashable, AdaptiveSTGraphDetector]

    def __init__(
        self,
        detector: AdaptiveSTGraphDetector | None = None,
        groups: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.detector = detector
        self.groups = groups
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Fit every group. If one fails, nothing changes."""
        self._fit(X, exclude, earlier=None)
        system = next(iter(self.detectors_.values()))._model.system
        named: Any = self._template().metric_kinds
        overrides = named if isinstance(named, Mapping) else None
        warn_of_unmatched_names(self._model.schema, overrides, system.scale_to_zero)
        return self

    def partial_fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Continue every group that has data in ``X``, and fit new groups."""
        return self._fit(X, exclude, earlier=getattr(self, "_model", None))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. After a fit, a new ``detector__false_alarm_rate`` holds at once."""
        if self.detector is None and any(name.startswith("detector__") for name in params):
            params = {"detector": self._template()} | params
        if "detector__false_alarm_rate" not in params or not hasattr(self, "_model"):
            return super().set_params(**params)
        read_rate(params["detector__false_alarm_rate"])
        super().set_params(**params)
        shares = shared_alarms(self._template(), len(self.detectors_))
        self.detectors_ = {g: copy.copy(d).set_params(**shares) for g, d in self.detectors_.items()}
        self.offset_ = _mean_offset(self.detectors_)
        return self

    @property
    def metric_kinds_(self) -> dict[Any, str]:
        return {m: kind for d in self._fitted().values() for m, kind in d.metric_kinds_.items()}

    def score_samples(self, X: Any) -> np.ndarray:
        """One finite score for each row. Higher is more normal."""
        offsets = [detector.offset_ for detector in self._fitted().values()]
        return merge_scores(self._each(X, "score_samples"), offsets)

    def node_scores(self, X: Any) -> pd.DataFrame:
        """A time × node frame. Higher is more normal."""
        return pd.concat(self._each(X, "node_scores"), axis=1)[self.nodes_]

    @available_if(lambda self: hasattr(self._template(), "adjacency"))
    def adjacency(self, X: Any, at: Any = None) -> pd.DataFrame:
        """The learned graphs side by side. No edge joins two groups."""
        graphs, nodes = self._each(X, "adjacency", at=at), self.nodes_
        dense = np.zeros((len(nodes), len(nodes)))
        for graph in graphs:
            place = nodes.get_indexer(graph.index)
            dense[np.ix_(place, place)] = graph.to_numpy()
        return pd.DataFrame(dense, nodes, nodes.rename("neighbour"), copy=False)

    def observed_and_expected(self, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """``X`` with (node, metric) columns, and what each group's detector expects."""
        pairs, names = self._each(X, "observed_and_expected"), self._model.schema.series_index
        observed, expected = (pd.concat(p, axis=1)[names] for p in zip(*pairs, strict=True))
        return observed, expected

    def explain(
        self, X: Any, start: Any = None, end: Any = None, *, feedback: Feedback | None = None
    ) -> Explanation:
        """Rank the services and metrics of all groups. Only verdicts move blame between groups."""
        check_feedback(feedback)
        parts = self._each(X, "explain", start=start, end=end)
        return informed(merge_explanations(parts), feedback)

    def incidents(
        self,
        X: Any,
        *,
        min_duration: Any = 2,
        cooldown: Any = 10,
        maintenance: Any = None,
        feedback: Feedback | None = None,
    ) -> pd.DataFrame:
        """Each group's incidents, in order of their start, with a ``group`` column."""
        found = self._each(
            X,
            "incidents",
            min_duration=min_duration,
            cooldown=cooldown,
            maintenance=maintenance,
            feedback=feedback,
        )
        joined = pd.concat(found, ignore_index=True)
        pairs = zip(self.detectors_, found, strict=True)
        joined["group"] = [group for group, part in pairs for _ in range(len(part))]
        return joined.sort_values("start", kind="stable", ignore_index=True)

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
        """Ask the detector of the service's group why it did not page."""
        detectors, nodes = self._fitted(), list(self._model.group_of)
        group = self._model.group_of[nodes[node_number(nodes, service)]]
        return detectors[group].why_no_page(
            self._split(X).part(group),
            service,
            start,
            end,
            min_duration=min_duration,
            cooldown=cooldown,
            maintenance=self._model.windows_of(group, maintenance),
        )

    def leading_nodes(self, X: Any) -> pd.Series:
        """For each flagged row, the node that the worst group's incident blames; else None."""
        return merge_leaders(*zip(*self._each(X, _leaders_and_margins), strict=True))

    def stream(
        self,
        *,
        min_duration: Any = 2,
        cooldown: Any = 10,
        maintenance: Any = None,
        feedback: Feedback | None = None,
    ) -> GroupedStream:
        """Start scoring rows as they arrive, in this process."""
        joining = {"min_duration": min_duration, "cooldown": cooldown}
        streams = {group: detector.stream(**joining) for group, detector in self._fitted().items()}
        stream = GroupedStream(self._model, streams)
        stream.maintenance, stream.feedback = maintenance, feedback
        return stream

    def _score_without_labels(self, X: Any, sample_weight: Any) -> float:
        return float(np.mean(self._each(X, "score", sample_weight=sample_weight)))

    def _fit(self, X: Any, exclude: Any, earlier: Partition | None) -> Self:
        template, table = self._template(), read_table(X)
        excluded = excluded_rows(exclude, table.index)
        if earlier:
            schema = earlier.schema.extended(table, ~excluded, limited=False)
        else:
            schema = Schema.learn(table, template.n_nodes, ~excluded, limited=False)
        partition, match = Partition.learn(schema, self.groups, earlier), schema.match(table)
        known, n_groups = self.detectors_ if earlier else {}, len(partition.members)
        calls = read_calls(template.graph)
        require_known_node(calls, schema.nodes)
        called = {name for call in calls for name in call}

        def job(group: Hashable) -> Any:
            nodes = partition.members[group][1].unique(0)
            params = group_params(template, n_groups, not called.isdisjoint(map(str, nodes)))
            detector = copy.copy(known[group]) if group in known else clone(template)
            part = partition.part(group, table, match)
            return _job(_fit_group, group, detector.set_params(**params), part, excluded)

        fitted = Parallel(self.n_jobs)(map(job, partition.members))
        self._model, self.detectors_ = partition, dict(zip(partition.members, fitted, strict=True))
        self.offset_ = _mean_offset(self.detectors_)
        return self

    def _template(self) -> AdaptiveSTGraphDetector:
        return AdaptiveSTGraphDetector() if self.detector is None else self.detector

    def _fitted(self) -> dict[Hashable, AdaptiveSTGraphDetector]:
        """The groups' detectors. Their thresholds move along with an assigned ``offset_``."""
        check_is_fitted(self)
        shift = self.offset_ - _mean_offset(self.detectors_)
        if abs(shift) < 1e-9:
            return self.detectors_
        moved = {group: copy.copy(detector) for group, detector in self.detectors_.items()}
        for detector in moved.values():
            detector.offset_ += shift
        return moved

    def _each(self, X: Any, work: str | Callable[..., Any], **options: Any) -> list[Any]:
        """Call a method, or a function of the detector, on each group's columns."""
        detectors, split = self._fitted(), self._split(X)

        def options_of(group: Hashable) -> dict[str, Any]:
            if "maintenance" not in options:
                return options
            return options | {"maintenance": self._model.windows_of(group, options["maintenance"])}

        return Parallel(self.n_jobs)(
            _job(_call, work, detector, split.part(group), options_of(group))
            for group, detector in detectors.items()
        )

    def _split(self, X: Any) -> Split:
        table = read_table(X)
        systems = {group: detector._model.system for group, detector in self.detectors_.items()}
        split = Split(self._model, systems, table, self._model.schema.match(table))
        split.warn()
        return split


def _mean_offset(detectors: dict[Hashable, AdaptiveSTGraphDetector]) -> float:
    return float(np.mean([detector.offset_ for detector in detectors.values()]))


def _call(work: Any, detector: AdaptiveSTGraphDetector, X: pd.DataFrame, options: dict) -> Any:
    return work(detector, X) if callable(work) else getattr(detector, work)(X, **options)


def _leaders_and_margins(detector: AdaptiveSTGraphDetector, X: pd.DataFrame) -> tuple[Any, Any]:
    stream = detector.stream()  # one pass gives both
    margins = stream.update(X) - stream.offset
    return stream.leading_nodes, margins


def _fit_group(
    group: Hashable, detector: AdaptiveSTGraphDetector, part: pd.DataFrame, excluded: np.ndarray
) -> AdaptiveSTGraphDetector:
    if hasattr(detector, "offset_") and part.isna().all(axis=None):
        return detector
    try:
        return detector.partial_fit(part, exclude=excluded)
    except ValueError as error:
        raise ValueError(f"In the group {group!r}: {error}") from error


def _job(function: Callable[..., Any], *arguments: Any) -> Any:
    """Bound arguments travel with the task. Dask would lose others along with a worker."""
    return delayed(partial(function, *arguments))()
