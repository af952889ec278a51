"""A small system with a scripted day, and a watcher on it under a clock that tests turn."""

import json
import pickle

import numpy as np
import pandas as pd

from skstgcl.watch.config import read_config
from skstgcl.watch.watcher import Watcher

ORIGIN = pd.Timestamp("2026-01-05", tz="UTC")
ODD = 'c"a\\rt'
CONFIG = """
url = "{url}"
history = "5h"
refit = false
{more}
[queries]
latency = "latency_seconds"
requests = "sum by (service) (rate(requests_total[2m]))"
errors = "errors_per_second"
[model]
max_epochs = 1
"""
REFITS = {"refit = false": 'refit = "30D"'}
# What happens when, in minutes. The first fit is at 300.
SLOW = {
    ODD: [(310, 340), (400, 470)],
    "db": [(600, 1000)],
    "web": [(680, 720)],
    "new": [(760, 780)],
}
NOT_SCRAPED = [(360, 380), (420, 445)]
ALL_DEAD = (500, 520)
NEW_SERVICE = 480
TWO_VERSIONS = (530, 533)


def at(minute):
    return ORIGIN + pd.Timedelta(minutes=minute)


def history():
    rng, minutes = np.random.default_rng(0), np.arange(0, 1000, 0.5) - 0.1

    def within(*spans):
        return np.any([(minutes > start - 1) & (minutes < end - 1) for start, end in spans], axis=0)

    def scraped(values, is_there=True):
        is_kept = ~within(*NOT_SCRAPED) & is_there
        return (ORIGIN.timestamp() + 60 * minutes[is_kept]).round(), values[is_kept]

    scrapes = {'up{job="shop"}': scraped(1.0 - within(ALL_DEAD))}
    for name, spans in SLOW.items():
        label, is_there = f"service={json.dumps(name)}", minutes > NEW_SERVICE * (name == "new") - 1
        latency, requests = rng.lognormal(0, 0.03, (2, len(minutes)))
        latency = np.where(within(ALL_DEAD), np.nan, latency * np.where(within(*spans), 1, 0.1))
        scrapes[f"latency_seconds{{{label}}}"] = scraped(latency, is_there)
        is_there = is_there & ~within(ALL_DEAD)
        scrapes[f"requests_total{{{label}}}"] = scraped(np.cumsum(1000 * requests), is_there)
    twice = np.where(within(TWO_VERSIONS), 0.2, np.nan)
    scrapes['latency_seconds{service="web",version="2"}'] = scraped(twice, abs(minutes - 531) < 4)
    for caller, callee in [("web", "db"), ("web", "a/b")]:
        scrapes[f'calls{{client="{caller}",server="{callee}"}}'] = scraped(minutes * 0 + 1)
    scrapes['calls{client="db",server="web"}'] = scraped(minutes * 0)
    return scrapes


class AtOnce:
    """Stands in for the process of a refit, which takes seconds to start."""

    def __init__(self, seconds, function, *arguments):
        self._call = pickle.dumps((function, arguments))

    def is_done(self):
        return True

    def result(self):
        function, arguments = pickle.loads(self._call)
        try:
            return function(*arguments)
        except ValueError as error:
            raise ChildProcessError(error) from None

    def cancel(self):
        pass


class Site:
    """A folder with a configuration, and the watcher that runs in it."""

    def __init__(self, folder, url):
        self.folder, self.url, self.path = folder, url, folder / "watch.toml"
        self.minute = 300

    def start(self, more="", changes=(), in_background=AtOnce):
        """As after a kill, since the earlier watcher is given no chance to save."""
        self.write(more, changes)
        (self.folder / "state").mkdir(exist_ok=True)
        self.watcher = Watcher(read_config(self.path), in_background, clock=self.seconds)
        return self

    def seconds(self):
        return at(self.minute).timestamp()

    def write(self, more="", changes=()):
        text = CONFIG.format(url=self.url, more=more)
        for old, new in dict(changes).items():
            text = text.replace(old, new)
        self.path.write_text(text)
        return self

    def go(self, *minutes):
        for self.minute in minutes:
            self.watcher.tick(at(self.minute) + self.watcher.config.delay)
        return self

    def refit(self):
        self.watcher.state.refit_at = ORIGIN
        return self.go(self.minute + 1, self.minute + 2)

    def samples(self, name):
        families = self.watcher.exporter.collect()
        return [s for family in families for s in family.samples if s.name == f"skstgcl_{name}"]

    def value(self, name):
        return self.samples(name)[0].value

    def down(self):
        return [s.labels["query"] for s in self.samples("query_up") if not s.value]

    def open(self):
        return [(s.labels["id"], s.labels["service"]) for s in self.samples("incident")]

    def journal(self, since=0):
        path = self.folder / "state" / "incidents.jsonl"
        lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return [line for line in lines if pd.Timestamp(line["start"]) >= at(since)]

    def story(self, since=0):
        return [(line["event"], line["service"]) for line in self.journal(since)]

    def outline(self, since=0):
        """The story of pages, without their first rows as notices. A mere notice stands out."""
        lines = self.journal(since)
        paged = {line["id"] for line in lines if line["urgency"] == "page"}
        return [
            (line["event"] if line["id"] in paged else "notice", line["service"])
            for line in lines
            if line["event"] != "escalated"
        ]


def postponed(site, **options):
    """With refits only when the test asks for one."""
    site.start(changes=REFITS, **options).watcher.state.refit_at = at(10_000)
    return site
