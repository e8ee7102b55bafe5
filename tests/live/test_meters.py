"""Where counts come from: metrics pages, Kubernetes' pods, and a Prometheus server."""

import asyncio
import json
import re
import ssl
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
import trustme
from aiohttp import web

from tatonne import InputError
from tatonne.core.serving import listening
from tatonne.live.clock import Clock
from tatonne.live.meters import kubernetes
from tatonne.live.meters.counters import Counters
from tatonne.live.meters.scraping import Scraper
from tatonne.live.program import running
from tatonne.live.sandbox.stack import Stack
from tatonne.live.venues.graph import REFUSED, SERVED
from tests.conftest import free_port
from tests.live.rigs import get, reply, run

DEPLOY = Path(__file__).parents[2] / "deploy"


async def rises(selector, *pages):
    """Of product "a", between each page and the next; None where that is in doubt."""
    texts, app = iter(pages), web.Application()

    async def metrics(request):
        return web.Response(text=next(texts))

    app.router.add_get("/", metrics)
    async with listening(app, "127.0.0.1", 0, "") as url, aiohttp.ClientSession() as session:
        counters = Counters(Scraper(session, [url], {}, {"sold": selector}), lambda role, labels: ("a", role))
        readings = [await counters.read(60) for _ in pages]
    return [counts.window["a"]["sold"] if counts.vouches_for("a") else None for counts in readings[1:]]


@pytest.mark.parametrize(
    ("selector", "line"),
    [
        ("calls_total", "calls_total {}"),
        ("calls_total", "  \tcalls_total\t{}.0e0 1700000000000\r"),
        ('calls_total{plan="a} b"}', 'calls_total {{ plan="a}} b", note="x\\"y", }} {} # {{trace="1"}} 9'),
        ('{"http.calls.total", plan="é"}', '{{"http.calls.total",plan="é"}} {}'),
        ("http.calls.total", ' {{"http.calls.total"}} {}'),
        ('calls_total{"my.plan"="a"}', '{{"my.plan"="a",__name__="calls_total"}} {}'),
    ],
)
async def test_a_series_is_found_however_the_format_allows_it_to_be_written(selector, line):
    others = 'calls_total_created 5\n{"other.total"} 7\n# calls_total 3\n'
    assert await rises(selector, *(f"{line.format(count)}\n{others}" for count in (10, 25))) == [15]


async def test_an_expired_series_costs_one_reading_and_its_return_is_no_burst():
    def page(**pods):
        return "".join(f'calls_total{{pod="{pod}"}} {count}\n' for pod, count in pods.items())

    pages = [page(old=900, new=0), page(new=10), page(new=20), page(new=30, old=900), page(new=40, old=901)]
    assert await rises("calls_total", *pages) == [None, 10, None, 11]


async def test_a_restart_with_no_series_is_a_true_zero_but_labels_that_match_nothing_are_not():
    before, after = "calls_total 50\nprocess_start_time_seconds 100\n", "process_start_time_seconds 900\n"
    assert await rises("calls_total", before, after, after, f"{after}calls_total 3\n") == [None, 0, 3]
    typo = '# TYPE calls_total counter\ncalls_total{code="200"} 5\n'
    assert await rises('calls_total{cod="200"}', typo, typo) == [None]


async def test_one_wrong_address_among_several_is_reported(rig):
    async with rig.served(), rig._breakable("other", web.Application()) as other:
        rig.faults["other"] = reply(text="up 1\n")
        both = [rig.given["indexer_service_metrics_endpoint"], other]
        async with rig.daemon(cycles=2, indexer_service_metrics_endpoint=both) as daemon:
            assert "does not give" in daemon.problems[0] and daemon.portfolio.products[rig.names[0]].last["queries"]


async def test_a_denied_senders_refusals_are_not_held_against_the_price(rig):
    async def with_a_denied_sender(request, handler):
        refusals = f'{REFUSED}{{deployment="{rig.names[0]}",sender="0xBAD"}} {rig.clock.now() * 5}\n'
        return web.Response(text=(await handler(request)).text + refusals)

    rig.faults["metrics"] = with_a_denied_sender
    async with rig.served(), rig.daemon(cycles=3) as daemon:
        last = daemon.portfolio.products[rig.names[0]].last
    assert (last["refused"], last["observations"][0]["queries"]) == (300, last["queries"])


@asynccontextmanager
async def cluster(folder, monkeypatch, ready, allows_slices):
    """Kubernetes' API, with one service: `indexer`, in the namespace `graph`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    (folder / "namespace").write_text("graph")
    (folder / "token").write_text("abc")
    authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))

    async def slices(request):
        if not allows_slices or request.headers["Authorization"] != "Bearer abc":
            return web.Response(status=403)
        pods = [{"addresses": [ip], "conditions": {}, "targetRef": {"name": ip}} for ip in ready]
        items = [{"addressType": "IPv6", "endpoints": [pod | {"addresses": ["::1"]} for pod in pods]}]
        items += [{"addressType": "IPv4", "endpoints": [pod]} for pod in pods]
        items += [{"addressType": "IPv4", "endpoints": [{"addresses": ["127.0.0.3"], "conditions": {"ready": False}}]}]
        is_known = request.query["labelSelector"] == "kubernetes.io/service-name=indexer"
        return web.json_response({"items": items * is_known})

    async def endpoints(request):
        subsets = [{"addresses": [{"ip": ip} for ip in ready], "notReadyAddresses": [{"ip": "127.0.0.3"}]}]
        event = json.dumps({"type": "ADDED", "object": {"subsets": subsets if ready else None}}) + "\n"
        return web.Response(text=event * (request.query["fieldSelector"] == "metadata.name=indexer"))

    api = web.Application()
    api.router.add_get("/apis/discovery.k8s.io/v1/namespaces/graph/endpointslices", slices)
    api.router.add_get("/api/v1/namespaces/graph/endpoints", endpoints)
    await (runner := web.AppRunner(api)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    monkeypatch.setattr(kubernetes, "ACCOUNT", folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(runner.addresses[0][1]))
    yield
    await runner.cleanup()


@pytest.mark.parametrize(("host", "allows_slices"), [("indexer.graph.svc.cluster.local", True), ("indexer", False)])
async def test_kubernetes_pods_come_and_go(rig, tmp_path, monkeypatch, host, allows_slices):
    ready, counts = [], []
    async with rig.served(), cluster(tmp_path, monkeypatch, ready, allows_slices):
        url = rig.given.pop("indexer_service_metrics_endpoint")
        service = {"indexer_service_metrics_k8s_service": url.replace("127.0.0.1", host), "dry_run": True}
        second = listening(rig.stack.application(), "127.0.0.2", int(url.split(":")[2].split("/")[0]), "")
        async with second, rig.daemon(**service) as daemon:
            for ready[:] in (["127.0.0.1"], *[["127.0.0.1", "127.0.0.2"]] * 2, [], *[["127.0.0.2"]] * 2):
                await daemon.run_cycle()
                counts.append(daemon.portfolio.products[rig.names[0]].last["queries"])
        async with rig.daemon(cycles=1, indexer_service_metrics_k8s_service="http://indxer:7300/metrics") as daemon:
            assert "graph has no service named indxer" in daemon.problems[0]
    assert [count and round(count / 600) for count in counts] == [1, None, 2, None, 1, 1]


async def query(prometheus, expression):
    async with aiohttp.ClientSession() as session:
        for _ in range(600):  # it finds its targets after five seconds
            async with session.post(f"{prometheus}/api/v1/query", data={"query": expression}) as response:
                assert response.status in (200, 503), await response.text()
                if response.status == 200 and (found := (await response.json())["data"]["result"]):
                    return found
            await asyncio.sleep(0.05)
    pytest.fail(f"Prometheus has nothing for {expression}")


async def measure_a_window(daemon):
    """On a busy machine, Prometheus may give up on a scrape."""
    for _ in range(20):
        await daemon.run_cycle()
        if not daemon.problems:
            return
    pytest.fail(str(daemon.problems))


async def test_prometheus_as_the_source_and_as_the_judge_of_our_dashboard_and_rules(rig, start_prometheus, tmp_path):
    rig.clock, port, speed = Clock(), free_port(), 200
    rig.stack = Stack([None] * 3, rig.clock, speed, database=str(tmp_path / "indexer.db"), gateway=rig.gateway)
    rig.agent, rig.gateway.traffic = rig.stack.agent, 2
    async with rig.served():
        target = rig.given.pop("indexer_service_metrics_endpoint").split("/")[2]
        jobs = {"indexer": target, "another": target, "tatonne": f"127.0.0.1:{port}"}
        prometheus = start_prometheus(jobs, [DEPLOY / "alerts.yml"])
        await query(prometheus, f"count by (job) ({SERVED}) and on () count(count by (job) ({SERVED})) == 2")
        source = {"prometheus": prometheus, "prometheus_labels": 'job="indexer"', "settle": 0.2, "window": 1.5}
        receipts = {"indexer_database": str(tmp_path / "indexer.db"), "metrics_port": port}
        async with running(rig.settings(**source, **receipts)) as daemon:
            await run(daemon, 2)
            await measure_a_window(daemon)
            rows = [product.last for product in daemon.portfolio.products.values()]
            assert [row["queries"] / row["seconds"] for row in rows] == pytest.approx([2 * speed] * 3, rel=0.35)

            panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
            for expression in (target["expr"] for panel in panels for target in panel["targets"]):
                has_data = "gain" not in expression  # not after so few windows
                expression = expression.replace("$deployment", ".*").replace("$__range", "1h")
                await query(prometheus, expression if has_data else f"({expression}) or vector(0)")
            declared = set(re.findall(r"# TYPE (\w+)", (await get(f"{daemon.address}/metrics"))[1]))
            shipped = (DEPLOY / "grafana.json").read_text() + (DEPLOY / "alerts.yml").read_text()
            assert set(re.findall(r"tatonne_\w+", shipped)) <= declared

            rig.faults["metrics"] = reply(status=500)
            await query(prometheus, 'up{job="indexer"} == 0')
            await daemon.run_cycle()
            assert "Prometheus cannot scrape it" in daemon.problems[0]
            await query(prometheus, 'ALERTS{alertname="TatonneUnhealthy"}')

        rig.faults.clear()
        await query(prometheus, 'up{job="indexer"} == 1')
        metered = {"indexer_agent_mgmt_endpoint": None, "state": rig.state + "2", "start_price": 1, "dry_run": True}
        paid = f'sum({SERVED}{{job=~"ind.*", sender!="no-sender"}})'
        async with running(rig.settings(**source, **metered, counter=paid)) as daemon:
            await measure_a_window(daemon)
            last = daemon.portfolio.products["default"].last
            assert last["queries"] / last["seconds"] == pytest.approx(6 * speed, rel=0.5)
        with pytest.raises(InputError, match="PromQL"):
            async with running(rig.settings(**source, **metered, counter="sum(calls")) as daemon:
                await daemon.run_cycle()


def test_each_alert_fires_when_it_should_and_not_otherwise(promtool):
    cases = Path(__file__).with_name("alerts_test.yml")
    finished = subprocess.run([promtool, "test", "rules", cases], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert all(name in cases.read_text() for name in re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yml").read_text()))
