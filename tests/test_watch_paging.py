"""From a scraped exporter through Prometheus, the watcher and Alertmanager to a webhook."""

import json
import sys
import time
from contextlib import ExitStack
from importlib import resources
from types import SimpleNamespace

import numpy as np
import pytest
import servers
from prometheus_client.parser import text_string_to_metric_families
from servers import fetch, wait_for

SERVICES = ["web", "cart", "db", "mail"]
AGE = "skstgcl_last_row_age_seconds"
PROMETHEUS = """
global: {{scrape_interval: 500ms, scrape_timeout: 500ms, evaluation_interval: 500ms}}
rule_files: [rules.yml]
alerting: {{alertmanagers: [{{static_configs: [{{targets: ["{alertmanager}"]}}]}}]}}
scrape_configs:
  - {{job_name: shop, static_configs: [{{targets: {exporters}}}]}}
  - {{job_name: skstgcl, honor_labels: true, static_configs: [{{targets: {watchers}}}]}}
"""
ALERTMANAGER = """
route: {{receiver: pager, group_by: [alertname, service], group_wait: 0s, group_interval: 1s}}
receivers: [{{name: pager, webhook_configs: [{{url: "http://{pager}/"}}]}}]
"""
WATCH = """
url = "{url}"
listen = "{listen}"
step = "1s"
history = "10min"
delay = "1s"
[queries]
latency = "latency_seconds"
requests = "requests_per_second"
errors_per_second = "errors_per_second"
[model]
max_epochs = 1
[incidents]
cooldown = 3
[[routes]]
services = ["cart"]
labels.team = "shop"
runbook = "https://wiki.example/{{service}}"
"""


def usual(rng, size=None):
    noise = rng.lognormal(0, 0.02, (2, size or 1))
    return {"latency_seconds": 0.1 * noise[0], "requests_per_second": 50 * noise[1]}


@pytest.fixture
def system(tmp_path):
    """Each service has an exporter, with about this many ``errors``. None kills it.

    Only errors that were never seen page within seconds; other harm must last for minutes.
    """
    errors, pages, rng = dict.fromkeys(SERVICES, 0), [], np.random.default_rng(0)

    def exporter(service):
        def answer(*_):
            if (n_errors := errors[service]) is None:
                return None, ""
            values = usual(rng)
            if n_errors:
                values["errors_per_second"] = n_errors * rng.uniform(0.5, 1, 1)
            return 200, "".join(f'{m}{{service="{service}"}} {v[0]}\n' for m, v in values.items())

        return answer

    def pager(_, body):
        alerts = json.loads(body)["alerts"]
        pages.extend(alert for alert in alerts if alert["labels"]["alertname"] == "SkstgclIncident")
        return 200, ""

    with ExitStack() as stack:
        run = stack.enter_context
        exporters = [run(servers.answering(exporter(service))) for service in SERVICES]
        routing = ALERTMANAGER.format(pager=run(servers.answering(pager)))
        alertmanager = run(servers.alertmanager(tmp_path, routing))
        seconds, listen = np.arange(-600, 0) + int(time.time()), servers.free_address()

        def second_watcher(*_):
            """It exports what the first does."""
            reply = fetch(f"http://{listen}/metrics")
            return (200, reply.text) if reply else (None, "")

        twin = run(servers.answering(second_watcher))
        history = {
            f'{metric}{{service="{service}",job="shop",instance="{address}"}}': (seconds, values)
            for service, address in zip(SERVICES, exporters, strict=True)
            for metric, values in usual(rng, 600).items()
        }
        (tmp_path / "rules.yml").write_bytes(
            (resources.files("skstgcl.watch") / "rules.yml").read_bytes()
        )
        config = PROMETHEUS.format(
            alertmanager=alertmanager.address, exporters=exporters, watchers=[listen, twin]
        )
        prometheus = run(servers.prometheus(tmp_path, history, config))
        (tmp_path / "watch.toml").write_text(WATCH.format(url=prometheus.url, listen=listen))
        command = [sys.executable, "-m", "skstgcl", "watch"]
        watcher = servers.Process(command, tmp_path, listen, "/-/ready", "watcher")
        alertmanager.ready(), prometheus.ready()
        yield SimpleNamespace(
            errors=errors, pages=pages, prometheus=prometheus, watcher=run(watcher).ready()
        )


def test_a_fault_pages_once_through_a_kill_and_a_dead_exporter_alerts_too(system, tmp_path):
    watcher, errors = system.watcher, system.errors

    def samples(name):
        reply = fetch(f"{watcher.url}/metrics")
        families = text_string_to_metric_families(reply.text if reply else "")
        return [sample for family in families for sample in family.samples if sample.name == name]

    def stored(query):
        reply = fetch(f"{system.prometheus.url}/api/v1/query", query=query)
        return reply.json()["data"]["result"]

    def told():
        return [(page["status"], page["labels"].get("service")) for page in system.pages]

    def until(condition):
        return wait_for(condition, lambda: f"{told()}\n{watcher.log()}")

    def catch_up():
        moment = time.time()
        until(lambda: stored(f"timestamp({AGE}) - {AGE} > {moment}"))

    catch_up()
    assert {sample.labels["service"] for sample in samples("skstgcl_score")} == set(SERVICES)
    assert "latency: 1 (latency)" in watcher.log()

    errors["cart"] = 10
    until(lambda: told())
    (incident,) = samples("skstgcl_incident")
    assert incident.labels == {
        "id": "1",
        "service": "cart",
        "metric": "errors_per_second",
        "urgency": "page",
        "team": "shop",
    }
    until(lambda: len(stored("skstgcl_incident")) == 2)
    labels, notes = system.pages[0]["labels"], system.pages[0]["annotations"]
    assert (labels["team"], labels["severity"]) == ("shop", "critical")
    assert notes["summary"].startswith("cart: errors_per_second rose to ")
    assert notes["description"].startswith(f"{notes['summary']}. Since ")
    assert notes["description"].endswith("It is urgent because cart is failing. (Incident 1)")
    assert notes["runbook_url"] == "https://wiki.example/cart"
    assert fetch(f"{watcher.url}/-/healthy")
    assert [sample.value for sample in samples("skstgcl_query_up")] == [1, 1, 1]

    watcher.kill()
    until(lambda: not stored("skstgcl_incident"))
    watcher.start().ready()
    assert samples("skstgcl_incident") == [incident]
    catch_up()
    assert told() == [("firing", "cart")]
    errors["cart"] = 0
    until(lambda: len(told()) == 2)

    errors["db"] = None
    until(lambda: len(told()) == 3)
    assert "stopped reporting" in system.pages[2]["annotations"]["description"]
    errors["db"] = 0
    until(lambda: len(told()) == 4)

    assert told() == [(status, s) for s in ("cart", "db") for status in ("firing", "resolved")]
    journal = map(json.loads, (tmp_path / "state" / "incidents.jsonl").read_text().splitlines())
    assert [
        (line["event"], line["service"])
        for line in journal
        if line["event"] in ("opened", "closed")
    ] == [(event, service) for service in ("cart", "db") for event in ("opened", "closed")]
    watcher.process.terminate()
    assert watcher.process.wait() == 0
