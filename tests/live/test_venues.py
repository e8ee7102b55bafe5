"""The sandbox's fidelity, pods that come and go, and the venue for any metered service."""

import asyncio
import json
import ssl

import aiohttp
import numpy as np
import pytest
import trustme
from aiohttp import web

from tatonne import live
from tatonne.agora import flat_model
from tatonne.live import kubernetes
from tatonne.live.clock import SimulatedClock
from tatonne.live.graph import REFUSED
from tatonne.live.program import listening, restore, running


async def test_the_sandboxs_agent_is_as_odd_as_the_real_one(rig):
    async with rig.served(), aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=1)) as session:

        async def ask(query, **variables):
            body = {"query": query, "variables": variables}
            async with session.post(rig.urls["indexer_agent_mgmt_endpoint"], json=body) as response:
                assert response.status == 200
                return await response.json()

        def write(key, model, extra=""):
            return f'setCostModel(costModel: {{deployment: "{key}", model: "{model}" {extra}}}) {{ model variables }}'

        assert await ask("{bogus}") == {"data": {}, "errors": None}
        good, wrong_id = write("global", "default => 1;", "variables: 3"), write(rig.names[0], "default => 1;")
        partial = await ask(f"mutation {{ a: {good} b: {wrong_id} }}")
        assert (partial["data"], partial["errors"][0]["path"], rig.agent.models) == (
            None,
            ["b"],
            {"global": "default => 1;"},
        )
        assert "Invalid cost model" in str(await ask(f"mutation {{ {write('global', 'default => 1e-5;')} }}"))
        passed_off = await ask(f'{{ costModel(deployment: "{rig.keys[0]}") {{ deployment model }} }}')
        assert passed_off["data"]["costModel"] == {"deployment": rig.keys[0], "model": "default => 1;"}
        bad = await ask(
            "mutation($m: CostModelInput!) { setCostModel(costModel: $m) { model } }",
            m={"deployment": "global", "variables": ""},
        )
        assert list(bad) == ["errors"] and "path" not in bad["errors"][0]
        assert (await ask('{ allocations(filter: {protocolNetwork: "arbitrum-one"}) { id } }'))["data"] == {
            "allocations": []
        }
        for silent in ("{ costModels", f" mutation {{ {write('global', 'default => 2;')} }}"):
            with pytest.raises(TimeoutError):
                await ask(silent)


@pytest.mark.parametrize(
    ("model", "is_refused"), [("default => 0.00014;", True), (flat_model(0.00014), False), ("default=>0.00014;", False)]
)
def test_the_sandbox_refuses_a_receipt_one_wei_short_once_the_grace_period_ends(rig, model, is_refused):
    rig.agent.setCostModel(None, {"deployment": rig.keys[1], "model": model})
    rig.clock.elapsed += 60
    assert f"{REFUSED}{{" not in rig.stack.metrics()
    rig.clock.elapsed += 600
    assert (f"{REFUSED}{{" in rig.stack.metrics()) == is_refused


async def test_kubernetes_pods_come_and_go(rig, tmp_path, monkeypatch):
    authority, ready = trustme.CA(), ["127.0.0.1"]
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "namespace").write_text("graph")
    (tmp_path / "token").write_text("abc")
    authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))

    async def watch(request):
        assert (request.headers["Authorization"], request.query["fieldSelector"]) == (
            "Bearer abc",
            "metadata.name=indexer",
        )
        subsets = (
            [{"addresses": [{"ip": ip} for ip in ready], "notReadyAddresses": [{"ip": "127.0.0.3"}]}] if ready else None
        )
        return web.Response(text=json.dumps({"type": "ADDED", "object": {"subsets": subsets}}) + "\n")

    api = web.Application()
    api.router.add_get("/api/v1/namespaces/graph/endpoints", watch)
    await (runner := web.AppRunner(api)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    monkeypatch.setattr(kubernetes, "ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(runner.addresses[0][1]))
    async with rig.served():
        url = rig.urls["indexer_service_metrics_endpoint"]
        pods = {
            "indexer_service_metrics_endpoint": (),
            "indexer_service_metrics_k8s_service": url.replace("127.0.0.1", "indexer"),
        }
        second = listening(rig.stack.application(), "127.0.0.2", int(url.split(":")[2].split("/")[0]), "")
        async with second, rig.daemon(floor=2.5e-6, ceiling=2.5e-6, **pods) as daemon:
            counts = []
            for ready[:] in (["127.0.0.1"], *[["127.0.0.1", "127.0.0.2"]] * 2, [], *[["127.0.0.2"]] * 2):
                await daemon.run_cycle()
                counts.append(daemon.desks[rig.names[0]].last["queries"])
    await runner.cleanup()
    assert [count and round(count / 600) for count in counts] == [1, None, 2, None, 1, 1]


async def test_any_service_is_priced_from_its_counter_through_a_webhook(tmp_path):
    clock, draw = SimulatedClock(), np.random.default_rng(0)
    budgets, prices, counts, read_at = (
        {"maps": 0.05, "<b>": 0.004},
        {"maps": 0.01, "<b>": 0.01},
        {"maps": 0, "<b>": 0},
        [0.0],
    )

    def catch_up():
        for plan in counts:
            counts[plan] += draw.poisson(10 * (clock.now() - read_at[0]) * (prices[plan] < budgets[plan]))
        read_at[0] = clock.now()

    async def metrics(request):
        catch_up()
        lines = [
            f'calls_total{{plan="{plan}",code="{code}"}} {count:e}\n'
            for plan, count in counts.items()
            for code in (200, 500)
        ]
        return web.Response(text="".join(lines))

    async def hook(request):
        catch_up()
        if draw.random() < 0.05:
            return web.Response(status=503)
        prices.update((await request.json())["prices"])
        return web.Response()

    service = web.Application()
    service.add_routes([web.get("/metrics", metrics), web.post("/secret-hook", hook)])
    async with listening(service, "127.0.0.1", 0, "") as url:
        settings = live.Settings(
            counter='calls_total{code="200"}',
            counter_label="plan",
            indexer_service_metrics_endpoint=f"{url}/metrics",
            webhook=f"{url}/secret-hook",
            start_price=0.01,
            state=str(tmp_path / "state.db"),
            metrics_port=0,
            seed=0,
            cycles=80,
        )
        async with running(settings, clock) as daemon, aiohttp.ClientSession() as session:
            await daemon.run()
            assert (await (await session.get(daemon.address + "/prices")).json())["prices"] == prices
            assert "<b>" not in await (await session.get(daemon.address)).text()
        assert [0.9 < prices[plan] / budgets[plan] < 1 for plan in prices] == [True, True]
        assert live.history_of(settings.state, "maps")["queries"].max() < 750
        await asyncio.to_thread(restore, settings)
        assert prices == {"maps": 0.01, "<b>": 0.01}
