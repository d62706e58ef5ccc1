"""Every dashboard, alert and autoscaling query, on a real Prometheus that scrapes a real server."""

import json
import math
import re
import time
from urllib.parse import urlencode

import pytest
import yaml

from ernie_cli.arguments import DEMO_REPOSITORY
from ernie_server.launch.addresses import Addresses
from tests.support.calls import HttpCalls
from tests.support.commands import ROOT
from tests.support.servers import at_once, documents, door_server, piled_up, wait_until
from tests.support.texts import FOOD
from tests.support.tools import TOOLS, resources, running

pytestmark = pytest.mark.slow


@pytest.fixture
def scraped(tmp_path):
    port = Addresses.private().http_port
    prometheus = HttpCalls(f"http://127.0.0.1:{port}")

    def query(expression):
        reply = prometheus.call(f"/api/v1/query?{urlencode({'query': expression})}")
        assert reply.status == 200, reply.body
        return [float(each["value"][1]) for each in json.loads(reply.body)["data"]["result"]]

    with door_server(DEMO_REPOSITORY) as server:
        # The labels that the PodMonitor gives a pod.
        labels = {"namespace": "ernie-triton", "track": "stable", "pod": "one"}
        target = {"targets": [f"127.0.0.1:{server.addresses.metrics_port}"], "labels": labels}
        jobs = [{"job_name": "pods", "scrape_interval": "1s", "static_configs": [target]}]
        (tmp_path / "rules.yml").write_text(
            yaml.safe_dump(resources("full", "PrometheusRule")[0]["spec"])
        )
        (tmp_path / "prometheus.yml").write_text(
            yaml.safe_dump({"scrape_configs": jobs, "rule_files": ["rules.yml"]})
        )
        with running(
            [TOOLS / "prometheus", f"--web.listen-address=127.0.0.1:{port}"],
            tmp_path / "log",
            cwd=tmp_path,
        ):
            wait_until(lambda: prometheus.call("/-/ready").status == 200)
            wait_until(lambda: query("count_over_time(ernie_ready[1m]) > 1"))
            yield server, query


def wait_for_a_scrape(query):
    now = time.time()
    wait_until(lambda: query(f"timestamp(ernie_ready) > {now}"))


def alerts():
    rules = resources("full", "PrometheusRule")[0]["spec"]["groups"][0]["rules"]
    return {rule["alert"].removeprefix("ErnieTriton"): rule["expr"] for rule in rules}


def test_the_autoscaler_tells_busy_from_idle_from_unscraped(scraped):
    server, query = scraped
    trigger = resources("full", "ScaledObject")[0]["spec"]["triggers"][0]["metadata"]
    expression = trigger["query"]
    assert query(expression) == [0]
    assert query(expression.replace("ernie-triton", "unscraped")) == []
    assert trigger["ignoreNullValues"] == "false"
    assert query(alerts()["Down"].replace("ernie-triton", "unscraped")) == [0]

    # A mean over both pipelines would be a tenth of the busy one's.
    for _ in range(100):
        documents(server.addresses.grpc_url, "ernie_seqcls", ["好"])
    # Each request fills a batch, so most of them wait for the whole second.
    piled_up(server, "ernie_tokencls", [["好"] * 64] * 12, seconds=1)
    wait_for_a_scrape(query)
    busy = '{pipeline="ernie_tokencls"}'
    (waited,) = query(f"1000 * ernie_queue_seconds_sum{busy} / ernie_queue_seconds_count{busy}")
    assert waited > float(trigger["threshold"])
    assert query(expression) == [pytest.approx(waited, rel=0.2)]


def test_each_kind_of_trouble_has_its_own_alert_and_every_panel_has_data(scraped):
    server, query = scraped

    def firing():
        wait_for_a_scrape(query)
        kinds = ("Down", "Failing", "Refusing", "BadRequests", "Restarting", "ReloadFailed")
        return {name for name in kinds if query(alerts()[name])}

    for model in ("ernie_seqcls", "ernie_tokencls", "ernie_slu"):
        at_once(server.addresses, model, [[FOOD * 50], *[["𠮷在北京"]] * 10])
    assert firing() == set()
    at_once(server.addresses, "ernie_slu", [[b"\xff"]] * 10)
    assert firing() == {"BadRequests"}
    piled_up(server, "ernie_tokencls", [[FOOD * 3]] * 200)
    assert firing() - {"BadRequests"} == {"Refusing"}

    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text("utf-8"))["panels"]
    expressions = [
        t["expr"].replace("$__rate_interval", "5m") for panel in panels for t in panel["targets"]
    ]
    # An alert gives data only while it fires, so its threshold is taken off.
    expressions += [re.fullmatch(r"(.+) [<>] [\d.]+", each)[1] for each in alerts().values()]
    assert len(expressions) == 22
    for expression in expressions:
        values = [each for each in query(expression) if not math.isnan(each)]
        assert values and all(map(math.isfinite, values)), expression
        assert max(values) > 0 or re.search("failed|restarts|low_confidence", expression), (
            expression
        )
