"""The report says what the detector's own methods say, and users' names stay text."""

import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from helpers import quick, scaled

from skstgcl.datasets import make_cloud_metrics
from skstgcl.report import _page, render_report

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
        patch.setattr(_page, "_MOST_DETAILED", 2)
        patch.setattr(_page, "_ROWS_PER_UPDATE", 125)
        return render_report(*case, title="</title><script>alert(1)</script>")


def test_every_incident_is_listed_and_the_worst_are_explained(case, html):
    detector, X = case
    page, incidents = Page(html), detector.incidents(X)
    assert len(incidents) > 2
    for incident in incidents.itertuples():
        ongoing = " (ongoing)" * incident.ongoing
        assert f"{incident.start} {incident.end}{ongoing} {incident.severity:.2f}" in page.text
    worst = incidents.nlargest(2, "severity")
    assert page.values("id") == ["incidents", *(f"incident-{n + 1}" for n in worst.index)]
    assert {link[1:] for link in page.values("href")} == set(page.values("id")[1:])
    explanation = detector.explain(X, worst.start.iloc[0], worst.end.iloc[0])
    assert f"{explanation.nodes.index[0]} is most to blame" in page.text
    assert f"{explanation.details.deviation.iloc[0]:+,.1f}" in page.text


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


def test_one_calm_row_with_a_silent_service(case):
    detector, X = case
    row = X[:1].copy()
    silent = detector.nodes_[0]
    row[silent] = float("nan")
    text = Page(render_report(detector, row)).text
    assert f"No incidents. No data from {silent}." in text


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
