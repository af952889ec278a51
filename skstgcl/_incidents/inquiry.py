"""Why a service did not page in a span: what the stages saw, and which of them held it back."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import HOST, to_host
from skstgcl._blocks import for_each_row
from skstgcl._incidents.explanation import Labeller
from skstgcl._incidents.incident import report
from skstgcl._incidents.maintenance import planned_in
from skstgcl._incidents.quantities import Unit, roughly, series_at
from skstgcl._incidents.tracker import Episode, Tracker
from skstgcl._scoring import durations
from skstgcl._scoring.chain import NEW_ERRORS
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import BACKLOG, ERRORS, TABLE, TRAFFIC, UNKNOWN, column
from skstgcl._validation.names import PLAIN_METRIC, Name
from skstgcl._validation.table import list_some


class _Seen(NamedTuple):
    """One service's rows. Each is (time, metric), but for the last four."""

    values: np.ndarray
    seasonal: np.ndarray
    level: np.ndarray
    recent: np.ndarray
    load: np.ndarray  # how far the load moved it
    spread: np.ndarray
    excess: np.ndarray
    large: np.ndarray
    harm: np.ndarray
    new_errors: np.ndarray
    stale_for: np.ndarray  # (time, state)
    is_planned: np.ndarray
    is_kin_planned: np.ndarray  # whether one of its callers or callees is in a window


def node_number(nodes: list[Name], service: Any) -> int:
    if str(service) not in (names := [str(node) for node in nodes]):
        raise ValueError(f"The model has no service {service!r}. It has {list_some(nodes)}.")
    return names.index(str(service))


def why_no_page(
    model: Model,
    tracker: Tracker,
    chunks: Iterable[Chunk],
    stamps: np.ndarray,
    first: int,
    service: Any,
    label: Labeller,
    accepted: Collection[Any] = (),
) -> str:
    """The span is the rows from ``first`` on. ``accepted`` holds series that a person accepted."""
    node, parts, episodes = node_number(model.schema.nodes, service), [], []
    is_kin = model.system.call_graph.above(node) | model.system.call_graph.below(node)
    for chunk in chunks:
        episodes += [e for _, e in tracker.follow(chunk, stamps[chunk.span])[0]]
        if chunk.span.stop > first:
            is_planned = planned_in(tracker.windows, stamps[chunk.span], model)
            planned = is_planned[:, node], is_planned[:, is_kin].any(axis=1)
            skipped = max(first - chunk.span.start, 0)
            parts.append([array[skipped:] for array in (*_read(chunk, node), *planned)])
    seen = _Seen(*map(np.concatenate, zip(*parts, strict=True)))
    episodes = [
        e
        for e in episodes + tracker.ongoing
        if e.last_stamp >= stamps[first] and e.has_owned[:, node].any()
    ]
    if pages := [e for e in episodes[::-1] if e.is_urgent and _concerns(e, node)]:
        page = max(pages, key=lambda e: e.leader == node)
        lead = "It did page" if page.leader == node else "It was part of another service's page"
        return f"{lead}. {report('ongoing', page, model, label).summary}"
    reason = _Inquiry(model, node, seen, accepted).reason()
    return f"{reason}." + " It raised a notice." * any(e.leader == node for e in episodes)


def _concerns(episode: Episode, node: int) -> bool:
    return episode.leader == node or episode.totals.harm[:, node].max() >= 1


def _read(chunk: Chunk, node: int) -> list[np.ndarray]:
    outputs, deviations, n_rows = chunk.outputs, chunk.deviations, len(chunk.scores)
    load = chunk.model.stages_on(HOST).measuring.excess.load
    spread = for_each_row(outputs.predicted.spread, len(outputs.scores))
    arrays = [
        *(deviations.values, deviations.seasonal, deviations.level, deviations.recent),
        *(load.shift(deviations.recent), spread, outputs.residuals.excess),
        *(outputs.judged.sizes.large, chunk.harm[:, :NEW_ERRORS]),
        *(chunk.rows.new_errors, chunk.stale_for),
    ]
    return [to_host(array[-n_rows:, ..., node]).copy() for array in arrays]


class _Inquiry:
    def __init__(self, model: Model, node: int, seen: _Seen, accepted: Collection[Any]) -> None:
        self._model, self._node, self._seen, self._accepted = model, node, seen, accepted
        self._service, self._kinds = model.schema.nodes[node], model.system.kind_grid[:, node]
        self._judging = model.stages_on(HOST).judging
        self._bars = 1 / self._judging.sizing.per_own[..., node]  # (duration, metric)
        self._least_harm = self._judging.sizing.least_harm[..., node]
        # A level that has moved further than noise does is a change that was taken as normal.
        level, departure = seen.level[0], abs(np.nan_to_num(seen.recent).mean(axis=0))
        is_settled = (abs(level) > self._bars[-1]) & (departure < abs(level) / 2)
        self._is_settled = is_settled & (level * column("hurts", self._kinds) >= 0)
        self._usual_level = level * ~self._is_settled
        self._change = np.nan_to_num(seen.recent + seen.level - self._usual_level)

    def reason(self) -> str:
        seen, service = self._seen, self._service
        is_harmed = (seen.harm >= 1).any(axis=1) | seen.stale_for.any(axis=1)
        if seen.is_planned.all() or (seen.is_planned & is_harmed).any():
            return f"In maintenance: {service} was in a window of planned work"
        suffers = (seen.harm >= 1).any(axis=1) | (seen.new_errors > 0)
        if (suffers & seen.is_kin_planned).any():
            return f"In maintenance: {service} suffered from planned work on another service"
        metric, size = self._most_notable()
        if size < 1 or np.isnan(seen.values).all():
            if seen.stale_for[:, 0].any() or seen.stale_for.max() >= self._judging.silent_rows:
                return self._of_silence()
            if seen.new_errors.any():
                return self._of_new_errors()
        if np.isnan(seen.recent[:, metric]).all():
            return f"Not scored: the model has learned none of the series that {service} reported"
        return self._of_series(metric, size)

    def _most_notable(self) -> tuple[int, float]:
        """Of the series past their bars: one that can page, or else one that traffic can move."""
        sizes = (self._held(abs(self._change)) / self._bars).max(axis=0)
        sizes = np.where(np.isnan(self._seen.recent).all(axis=0), -1, np.nan_to_num(sizes))
        is_traffic, net = self._kinds == TRAFFIC, (self._change**3).sum(axis=0)
        hurts = np.where(is_traffic, -1, column("hurts", self._kinds)) * net >= 0
        can_page = hurts & np.isfinite(self._least_harm).any(axis=0)
        rank = (sizes >= 1) * (1 + can_page + (hurts & ~is_traffic))
        # Where nothing passes its bars, errors that are usually absent are what was noticed.
        is_rare = self._model.baseline.under_knee[:, self._node] > constants.HOLD
        has_failed = (self._kinds == ERRORS) & is_rare & (self._seen.values > 0).any(axis=0)
        metric = int(np.lexsort([sizes, has_failed, rank])[-1])
        return metric, float(sizes[metric])

    def _held(self, values: np.ndarray) -> np.ndarray:
        """(duration, ...): the most that held for each duration."""
        longest = 2 ** (len(self._bars) - 1)
        rows = durations.with_past(values, None, longest)
        return np.array([size.max(axis=0) for size in durations.held(rows, longest)])

    def _of_silence(self) -> str:
        n_rows, least = self._seen.stale_for.max(), self._judging.silent_rows
        saw = f"{self._service} had no fresh data for {self._time(n_rows)}"
        if self._model.system.may_stop[self._node]:
            return f"A harmless kind: {saw}, and it may scale to zero"
        if n_rows < least:
            return f"Too brief: {saw}, and silence pages after {self._time(least)} at the soonest"
        return f"Accepted: {saw}, which has come to count as normal for it"

    def _of_new_errors(self) -> str:
        lasted = self._time(np.count_nonzero(self._seen.new_errors))
        saw = f"{self._service} had its first errors for {lasted}"
        if any(service == self._service for service, _ in self._accepted):
            return f"Accepted: {saw}, and they were taken as the new normal"
        return f"Too brief: {saw}, and first errors page only once they go on"

    def _of_series(self, metric: int, size: float) -> str:
        seen, cell, change = self._seen, (metric, self._node), self._change[:, metric]
        kind, series = TABLE[self._kinds[metric]], series_at(self._model, cell)
        away = change * np.sign((change**3).sum())
        worst = int(np.where(np.isnan(seen.recent[:, metric]), -np.inf, away).argmax())
        rows = change * np.sign(change[worst]) >= abs(change[worst]) / 2
        is_settled, usual = self._is_settled[metric], seen.seasonal[worst] + self._usual_level
        expected = self._model.baseline.transform.inverse(usual[:, None])[cell]
        expected = max(expected, 0) if self._kinds[metric] == ERRORS else expected
        subject = self._service if series[1] == PLAIN_METRIC else f"{series[1]} of {self._service}"
        saw = f"{subject} {Unit.of(self._model, cell).change(seen.values[worst, metric], expected)}"

        typical, is_up = abs(change[rows]).mean(), change[worst] > 0
        is_errors = self._kinds[metric] == ERRORS and is_up
        is_excused = seen.excess[rows, metric].mean() < typical / 2
        if size >= 1 and (is_settled or (series in self._accepted and is_excused)):
            return f"Accepted: {saw}, but that level had been taken as the new normal"
        if is_errors and (verdict := self._of_errors(metric, rows, saw, size < 1 or is_excused)):
            return verdict
        if size < 1:
            return f"Too small: {saw}, which is within its usual range, and nothing went further"
        if kind.hurts * change[worst] < 0:
            return f"A harmless kind: {saw}, and a change in that direction does no harm"
        if is_excused and (seen.load[rows, metric] * np.sign(change[worst])).mean() > typical / 3:
            return f"Explained by load: {saw}, in step with the traffic"
        if self._kinds[metric] == TRAFFIC and is_up:
            return f"A harmless kind: {saw}, and more traffic does no harm by itself"
        if not np.isfinite(self._least_harm[:, metric]).any():
            return f"A harmless kind: {saw}, but a level of the kind {kind.name!r} does not page"
        if is_excused and seen.spread[rows, metric].mean() > constants.MARGIN:
            return f"Too few requests: {saw}, but it varies widely at so low a load"
        if is_excused:
            return f"Too small: {saw}, which is slight or slow enough to pass for usual"
        return self._of_size(metric, rows, saw)

    def _of_errors(self, metric: int, rows: np.ndarray, saw: str, is_weak: bool) -> str | None:
        (metrics, nodes), (requests, _) = self._model.system.errors_and_requests
        for total in requests[(metrics == metric) & (nodes == self._node)]:
            failed, asked = np.nansum(self._seen.values[rows][:, [metric, total]], axis=0)
            if not 0 < failed <= asked:
                continue
            share = f"{saw}, {Unit('percent', 100).write(failed / asked, 2)} of the requests"
            if failed < constants.LEAST_FAILING * asked:
                return f"Too small: {share}, and it takes {constants.LEAST_FAILING:.2%} to page"
            if is_weak and self._model.baseline.under_knee[metric, self._node] > constants.HOLD:
                return f"Too few requests: {share}, but so few failures can be chance"
        return None

    def _of_size(self, metric: int, rows: np.ndarray, saw: str) -> str:
        seen, code = self._seen, self._kinds[metric]
        if seen.large[:, metric].max() >= 1 > seen.harm[:, metric].max():
            if code == BACKLOG:
                return f"A harmless kind: {saw}, but it was being worked off"
            if code == TRAFFIC:
                return f"A harmless kind: {saw}, but it sank slowly, as on a holiday"
            if code == UNKNOWN:
                return f"Too small: {saw}, and a metric of unknown kind takes far more to page"
            if code == ERRORS:
                return f"Too brief: {saw}, but the last hour's share of failures stayed low"
        needed = np.maximum(self._bars, self._least_harm)[:, metric]
        is_enough = np.median(seen.excess[rows, metric]) >= needed
        if is_enough.any() and (n_rows := 2 ** int(is_enough.argmax())) > rows.sum():
            lasted = self._time(rows.sum())
            return f"Too brief: {saw} for {lasted}, and that pages after {self._time(n_rows)}"
        if (n_harmful := (seen.harm[:, metric] >= 1).sum()) > 0:
            return f"Too brief: {saw}, but did harm for only {self._time(n_harmful)}"
        return f"Too small: {saw}, which is unusual, but too little to page"

    def _time(self, n_rows: float | np.integer) -> str:
        return roughly(self._model.clock.minutes_in(float(n_rows)))
