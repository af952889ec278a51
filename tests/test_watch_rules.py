"""The shipped alert rules under ``promtool test rules``."""

import json
import subprocess

import pytest
import servers

from skstgcl.cli import main

STEP = "skstgcl_step_seconds"
A, B, OTHER = 'job="w",instance="a"', 'job="w",instance="b"', 'job="other",instance="c"'
PAGE, NOTICE = (f'service="db",id="1",urgency="{urgency}"' for urgency in ("page", "notice"))
CRITICAL, WARNING = 'severity="critical"', 'severity="warning"'


def firing(name, minutes, *labels, by="severity"):
    """Annotations are compared in full, so this asks for ALERTS. A value counts the alerts."""
    samples = [{"labels": f"{{{text}}}", "value": 1} for text in labels]
    query = f'count by ({by}) (ALERTS{{alertname="Skstgcl{name}", alertstate="firing"}})'
    return [{"expr": query, "eval_time": f"{m}m", "exp_samples": samples} for m in minutes]


def lagging(labels, ages):
    return {
        f"skstgcl_last_row_age_seconds{{{labels}}}": ages,
        f"{STEP}{{{labels}}}": "60x40",
        f"skstgcl_delay_seconds{{{labels}}}": "30x40",
    }


BY_MINUTE = {
    "an incident is held while the watcher is away, which is an alert too": (
        {
            f"skstgcl_incident{{{A},{PAGE}}}": "_ 1x3 stale _x9 1x2 stale",
            f"{STEP}{{{A}}}": "60x4 stale _x9 60x20",
        },
        firing("Incident", [1, 6, 14, 16], CRITICAL) + firing("Incident", [0, 19]),
        firing("WatcherDown", [6, 16]) + firing("WatcherDown", [12], CRITICAL),
    ),
    "one that has closed does not return": (
        {f"skstgcl_incident{{{A},{PAGE}}}": "1x2 stale", f"{STEP}{{{A}}}": "60x4 stale"},
        firing("Incident", [4, 5, 6]),
    ),
    "a notice becomes a page": (
        {
            f"skstgcl_incident{{{A},{NOTICE}}}": "1x2 stale",
            f"skstgcl_incident{{{A},{PAGE}}}": "_x3 1x3",
            f"{STEP}{{{A}}}": "60x9",
        },
        firing("Incident", [2], WARNING) + firing("Incident", [3, 5], CRITICAL),
    ),
    "two watchers give one alert, with the labels of its route": (
        {
            f'skstgcl_incident{{{A},{PAGE},team="data",tier="1",pod="x"}}': "1x2 stale",
            f'skstgcl_incident{{{B},{PAGE},team="data",tier="1",pod="y"}}': "1x4 stale",
            f"{STEP}{{{A}}}": "60x2 stale",
            f"{STEP}{{{B}}}": "60x4 stale",
        },
        firing("Incident", [1, 4, 8], 'team="data",tier="1"', by="team, tier"),
    ),
    "a watcher that was never scraped": ({}, firing("WatcherDown", [6], CRITICAL)),
    "one watcher of two is down": (
        {f"{STEP}{{{A}}}": "60x40", f"{STEP}{{{B}}}": "60x19 stale"},
        firing("WatcherDown", [22]),
        firing("WatcherDown", [27, 40], f'{WARNING},instance="b"', by="severity, instance"),
    ),
    "one job of two is down": (
        {f"{STEP}{{{A}}}": "60x40", f"{STEP}{{{OTHER}}}": "60x9 stale"},
        firing("WatcherDown", [16], f'{CRITICAL},job="other"', by="severity, job"),
    ),
    "a watcher comes back under another address": (
        {f"{STEP}{{{A}}}": "60x9 stale", f"{STEP}{{{B}}}": "_x11 60x30"},
        firing("WatcherDown", [12, 20, 40]),
    ),
    "a stalled watcher": (
        lagging(A, "60x10 120+60x30"),
        firing("WatcherStalled", [18]) + firing("WatcherStalled", [30], CRITICAL),
    ),
    "one watcher of two has stalled": (
        lagging(A, "60x10 120+60x30") | lagging(B, "60x40"),
        firing("WatcherStalled", [30], WARNING),
    ),
    "a query is down, or down again and again": (
        {
            f'skstgcl_query_up{{{A},query="gone"}}': "1x9 0x20",
            f'skstgcl_query_up{{{A},query="once"}}': "1x9 0 1x20",
            f'skstgcl_query_up{{{A},query="often"}}': "1x14" + " 0 1" * 8,
        },
        firing("QueryDown", [11]) + firing("QueryDown", [14], 'query="gone"', by="query"),
        firing("QueryDown", [29], 'query="gone"', 'query="often"', by="query"),
    ),
    **{
        f"{counter} that {how}": (
            {f"skstgcl_{counter}_total{{{A}}}": values},
            firing(name, [5]) + firing(name, [15], WARNING),
        )
        for name, counter in [
            ("IncidentMissed", "missed_incidents"),
            ("RefitsFailing", "refit_failures"),
            ("SavesFailing", "save_failures"),
        ]
        for how, values in [("rise", "0x9 4x9"), ("are first scraped above zero", "_x9 4x9")]
    },
    **{
        f"a restart after hours, with {n - 1} more missed": (
            {
                f"skstgcl_missed_incidents_total{{{A}}}": "1x9 stale",
                f"skstgcl_missed_incidents_total{{{B}}}": f"_x130 {n}x70",
            },
            firing("IncidentMissed", [135], *[WARNING] * (n - 1)) + firing("IncidentMissed", [195]),
        )
        for n in (1, 2)
    },
}
DAYS = [60, 1430, 1445, 1600]
FOR_DAYS = {
    "the only watcher is gone": (
        {f"{STEP}{{{A}}}": "60x2 stale"},
        firing("WatcherDown", DAYS, f'{CRITICAL},job="w"', by="severity, job"),
    ),
    "one watcher of several is down, and so is another job": (
        {
            f"{STEP}{{{A}}}": "60x330",
            **{f"{STEP}{{{labels}}}": "60x2 stale" for labels in (B, OTHER)},
            **{f"up{{{labels}}}": "1x2 0x330" for labels in (B, OTHER)},
        },
        firing("WatcherDown", DAYS, WARNING, CRITICAL),
    ),
    "a job that is no longer scraped is forgotten": (
        {f"{STEP}{{{A}}}": "60x330", f"{STEP}{{{OTHER}}}": "60x2 stale"},
        firing("WatcherDown", [1430], CRITICAL) + firing("WatcherDown", [1600]),
    ),
}


@pytest.mark.parametrize(("cases", "interval"), [(BY_MINUTE, "1m"), (FOR_DAYS, "5m")])
def test_promtool_checks_and_runs_the_rules(tmp_path, capsys, cases, interval):
    (tmp_path / "watch.toml").write_text('routes = [{labels.tier = "1"}]')
    with pytest.raises(SystemExit, match="0"):
        main(["watch", str(tmp_path / "watch.toml"), "--print", "rules"])
    (tmp_path / "rules.yml").write_text(capsys.readouterr().out)
    tests = [
        {
            "name": name,
            "interval": interval,
            "input_series": [{"series": s, "values": v} for s, v in series.items()],
            "promql_expr_test": [test for group in groups for test in group],
        }
        for name, (series, *groups) in cases.items()
    ]
    plan = {"rule_files": ["rules.yml"], "evaluation_interval": interval, "tests": tests}
    (tmp_path / "tests.yml").write_text(json.dumps(plan))
    for arguments in ("check rules rules.yml", "test rules tests.yml"):
        command = [servers.program("promtool"), *arguments.split()]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
