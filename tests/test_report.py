"""The report says what the detector's own methods say, and users' names stay text."""

import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import quick, scaled

from skstgcl import GroupedDetector
from skstgcl.baselines import BaselineDetector
from skstgcl.datasets import make_cloud_metrics
from skstgcl.report import _findings, _wording, render_report

MARKUP = "<i>$\\a$&lt;数\x01"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


@pytest.fixture(scope="module")
def case():
    data = make_cloud_metrics(3, n_train=300, n_test=240, anomaly_ratio=0, random_state=0)
    train, test = (
        f.rename(columns=lambda name: MARKUP + name[-2:], level=0) for f in (data.train, data.test)
    )
    first, second, _ = train.columns.unique("service")
    for service, start, factor in [(second, 40, 10), (first, 120, 40), (second, 225, 10)]:
        test = scaled(test, service, slice(start, start + 15), factor)
    return quick().fit(train), test


@pytest.fixture(scope="module")
def html(case):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_findings, "_MOST_DETAILED", 2)
        patch.setattr(_findings, "_ROWS_PER_UPDATE", 125)
        return render_report(*case, title="</title><script>alert(1)</script>")


def test_every_incident_is_listed_and_the_worst_are_explained(case, html):
    detector, X = case
    page, incidents = Page(html), detector.incidents(X)
    assert len(incidents) > 2
    for incident in incidents.itertuples():
        minutes = (incident.end - incident.start) // pd.Timedelta("1min") + 1
        ending = "ongoing" if incident.ongoing else incident.ending
        facts = f"{minutes} min {ending} {incident.severity:.2f}"
        assert f"{incident.urgency} {incident.start} {incident.end} {facts}" in page.text
    worst = incidents.nlargest(2, "severity")
    assert page.values("id") == ["incidents", *(f"incident-{n + 1}" for n in worst.index)]
    assert {link[1:] for link in page.values("href")} == set(page.values("id")[1:])
    assert " ".join(worst.summary.iloc[0].split()) in page.text
    explanation = detector.explain(X, worst.start.iloc[0], worst.end.iloc[0])
    assert f"{explanation.nodes.index[0]} is most to blame" in page.text
    assert f"{explanation.details.deviation.iloc[0]:+,.1f}" in page.text


def test_pages_come_before_notices(detector, calm):
    X, (first, second) = calm[:200].copy(), calm.columns.unique(0)[:2]
    X.loc[X.index[20:32], first] = np.nan
    X.loc[X.index[120:150], (second, "latency")] *= 8
    assert list(detector.incidents(X).urgency) == ["notice", "page"]
    page = Page(render_report(detector, X))
    assert "2 incidents: 1 page and 1 notice." in page.text
    assert page.values("id") == ["incidents", "unseen", "incident-2", "incident-1"]
    assert page.text.index("2 page 2026") < page.text.index("1 notice 2026")
    timeline = base64.b64decode(page.values("src")[0].partition(",")[2]).decode()
    assert re.search(">page<.*>notice<", timeline, re.DOTALL)


def test_the_page_is_self_contained_and_names_stay_text(html):
    page = Page(html)
    assert not {tag for tag, _ in page.tags} & {"script", "i", "link"}
    assert MARKUP in page.text
    timeline, worst, _, graph = (
        ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        for source in page.values("src")
    )
    for picture in (timeline, worst, graph):
        assert MARKUP[:-1] in "".join(picture.itertext())


def without(X, rows, columns):
    X = X.copy()
    X.loc[X.index[rows], columns] = np.nan
    return X


@pytest.mark.filterwarnings("ignore:X (has|lacks)")
@pytest.mark.parametrize(
    ("edit", "verdict", "line"),
    [
        (lambda X: X, None, "30 rows, 0 flagged"),
        (
            lambda X: X.iloc[[0, 29]],
            "no data at all for 28 min.",
            "all services 28 min 1 2026-01-05 00:01:00 to 2026-01-05 00:28:00",
        ),
        (lambda X: without(X, [29], X.columns), "no data at all for 1 min.", "all services 1 min"),
        (
            lambda X: without(X, [3, 9], "compute-01"),
            "gaps in the data of compute-01.",
            "compute-01 2 min 2 2026-01-05 00:03:00",
        ),
        (
            lambda X: X.drop(columns=[("compute-01", "cpu")]),
            "1 series with missing values.",
            "compute-01 · cpu 30 min 1",
        ),
        (
            lambda X: X.join(pd.DataFrame({(MARKUP, "cpu"): 1.0}, X.index)),
            "1 series not scored.",
            f"learned them: {MARKUP} · cpu.",
        ),
    ],
)
def test_what_was_not_seen_is_never_passed_off_as_calm(detector, data, edit, verdict, line):
    X = data.train[:30].set_axis(pd.date_range("2026-01-05", periods=30, freq="min"))
    page = Page(render_report(detector, edit(X)))
    doubt = f"No incidents in what was scored. Not everything was seen : {verdict}"
    assert (doubt if verdict else "No incidents. Timeline") in page.text
    assert line in page.text
    assert "i" not in dict(page.tags)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_overlapping_incidents_with_their_changes_and_endings(data, is_grouped):
    train, X = data.train[:2900], data.train[2900:3200].copy()
    detector = quick(drift_horizon=120)
    if is_grouped:
        detector = GroupedDetector(detector, lambda service: int(service[-1]) % 2)
    first, second, third = X.columns.unique(0)[:3]
    X.loc[X.index[20:], (first, "latency")] *= 5
    X = without(X, slice(60, 90), second)
    X[third, "errors"] = np.where(np.arange(300) >= 270, np.arange(300), np.nan)
    text = Page(render_report(detector.fit(train), X)).text
    assert "3 incidents, 1 still open" in text
    change = r"from [\d.]+ to [\d.]+"
    assert re.search(f"overlaps #2 new normal 0.\\d+ {first} {first} · latency up {change}", text)
    assert re.search(f"min overlaps #1 recovered 1.\\d+ {second} {second} silent", text)
    assert re.search(f"ongoing \\S+ {third} {third} · errors up from 0 to 2[7-9]", text)
    assert f"silent service without data gaps longest gap {second} 30 min 1" in text
    assert "missing series" not in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (5.98e9, "5.98 billion"),
        (-2_500_000, "-2.5 million"),
        (123_456.7, "123,457"),
        (99.9512, "99.95"),
        (1.25e-5, "0.0000125"),
        (0.0, "0"),
        (1e30, "1e+30"),
    ],
)
def test_numbers(value, text):
    assert _wording.number(value) == text


def test_durations():
    spans = {"250ms": "250 ms", "90s": "1 min 30 s", "2h5s": "2 h", "26h10min": "1 d 2 h"}
    assert {span: _wording.duration(pd.Timedelta(span)) for span in spans} == spans


def test_incidents_are_joined_as_asked(case):
    detector, X = case
    joined = detector.incidents(X, min_duration=3, cooldown="4h")
    assert len(joined) < len(detector.incidents(X))
    text = Page(render_report(detector, X, min_duration=3, cooldown="4h")).text
    assert f"{len(joined)} incident" in text
    assert "No incidents." in Page(render_report(detector, X, min_duration=200)).text


def test_rows_need_times(case):
    with pytest.raises(ValueError, match="DatetimeIndex"):
        render_report(case[0], case[1].to_numpy())


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser(html, tmp_path):
    """A script in a frame around the page reports what the browser made of it."""
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    (tmp_path / "frame.html").write_text(
        """<iframe src="report.html" width="400" onload="const page = this.contentDocument;
        document.title = [[...page.images].filter(image => image.naturalWidth).length,
            page.querySelectorAll('script, i').length, page.documentElement.scrollWidth <= 400]
        "></iframe>"""
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", tmp_path / "frame.html"]
    seen = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert re.search("<title>(.*)</title>", seen)[1] == "4,0,true"


def test_a_report_on_groups_that_learn_no_graph(small):
    baseline = BaselineDetector("lstm", max_epochs=1, random_state=0)
    page = render_report(GroupedDetector(baseline, lambda _: "all").fit(small.train), small.test)
    assert "<h2>Timeline</h2>" in page
    assert "<h2>Graph</h2>" not in page


def test_a_report_needs_rows(data, detector):
    with pytest.raises(ValueError, match="at least one row"):
        render_report(detector, data.test[:0])
