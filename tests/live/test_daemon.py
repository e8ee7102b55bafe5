import asyncio
import json
import re
from pathlib import Path

import aiohttp
import numpy as np
import pytest
from aiohttp import web

import tatonne
from tatonne import InputError, live
from tatonne.live import logs
from tatonne.live.deployments import as_hex, as_qm
from tatonne.live.graph import SERVED, price_of
from tatonne.live.logs import log
from tatonne.live.program import restore
from tatonne.live.sandbox.trial import markets, try_sandbox


def test_deployment_ids_convert_as_the_agent_does():
    assert as_qm("0x" + "AB" * 32) == "QmZtnFaddFtzGNT8BxdHVbQrhSFdq1pWxud5z4fA4kxfDt"
    assert as_hex("QmZtnFaddFtzGNT8BxdHVbQrhSFdq1pWxud5z4fA4kxfDt") == "0x" + "ab" * 32


def test_against_the_sandbox_it_earns_nine_tenths_and_holds_after_writes_stop(cli, open_report):
    finished = cli("sandbox", "--cycles", 200, "--json")
    assert finished.returncode == 0
    scores = tatonne.load("runs/sandbox").tables["scores"]
    assert min(*scores["while learning"], *scores["after stopping"]) > 0.9
    assert scores["asking nothing"].min() < 0.6
    assert cli("sandbox", "--cycles", 2).returncode == 1
    assert open_report("runs/sandbox/report.html").locator(".verdict.pass").count() == 1


async def test_the_sandbox_runs_inside_a_notebooks_own_loop():
    assert try_sandbox(deployments=2, cycles=3).tables["scores"].height == 2


async def test_deployments_past_the_limit_are_left_alone_with_a_warning(rig, monkeypatch, caplog):
    monkeypatch.setattr("tatonne.live.daemon._MOST_DESKS", 2)
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    async with rig.served(), rig.daemon(cycles=2) as daemon:
        assert len(daemon.desks) == 2
    assert "only the first 2 are priced" in caplog.text


async def test_it_starts_from_the_price_set_keeps_its_limits_and_restores(rig):
    rig.agent.models |= {rig.keys[0]: "default => 0.00002;", "global": "default => 0.00003;"}
    before = dict(rig.agent.models)
    limits = {"floor": 1e-5, "ceiling": 1e-4, "max_step": 1.3, "exclude": rig.names[2]}
    async with rig.served():
        async with rig.daemon(cycles=1, **limits) as daemon:
            assert rig.agent.history == []  # it first measures the prices that it found
            assert [desk.start_price for desk in daemon.desks.values()] == pytest.approx([2e-5, 3e-5])
            for _ in range(40):
                await daemon.run_cycle()
            with pytest.raises(InputError, match="only one writer"):
                await asyncio.to_thread(restore, rig.settings())
            with pytest.raises(InputError, match="another tatonne"):
                async with rig.daemon(state=rig.state + "2"):
                    pytest.fail("a second daemon started")
        prices = np.array([2e-5, *(price_of(model) for key, model in rig.agent.history if key == rig.keys[0])])
        assert prices.min() >= 1e-5 and prices.max() == pytest.approx(1e-4) and len(prices) < 35
        assert np.abs(np.diff(np.log(prices))).min() > 0 and np.abs(np.diff(np.log(prices))).max() < np.log(1.3001)
        assert rig.keys[2] not in rig.agent.models
        assert await asyncio.to_thread(restore, rig.settings()) in [(rig.names[:2], {}), (rig.names[1::-1], {})]
        assert rig.agent.models == before
        assert await asyncio.to_thread(restore, rig.settings()) == ([], {})


async def test_restoring_never_writes_a_model_that_todays_stack_cannot_use(rig):
    rig.agent.models |= {rig.keys[0]: "default=>0.00002;", rig.keys[1]: "query { a } => 1; default => 0.00003;"}
    async with rig.served():
        async with rig.daemon(cycles=4):
            assert rig.price(0) != pytest.approx(2e-5)
        assert (await asyncio.to_thread(restore, rig.settings()))[1] == {}
    assert (rig.agent.models[rig.keys[0]], rig.price(1)) == ("default => 0.00002;", pytest.approx(3e-5))


async def test_a_dry_run_writes_nothing_and_a_manual_price_is_held(rig):
    async with rig.served():
        async with rig.daemon(dry_run=True, cycles=5) as daemon:
            await daemon.rest()
        assert rig.agent.history == []
        async with rig.daemon(manual=f"{rig.keys[1]}=0.00013", cycles=5):
            assert [price_of(model) for key, model in rig.agent.history if key == rig.keys[1]] == [
                pytest.approx(0.00013)
            ]
            assert live.status(rig.state)[0]["cycle"] == 10


async def test_a_stop_replaces_a_probe_with_the_best_price(rig):
    async with rig.served(), rig.daemon(cycles=15) as daemon:
        desk = daemon.desks[rig.names[0]]
        while 0.5 < rig.price(0) / desk.pricer.best_price < 2:
            await daemon.run_cycle()
        running = asyncio.create_task(daemon.run())
        await asyncio.sleep(0)
        running.cancel()
        await asyncio.wait([running])
        assert rig.price(0) == pytest.approx(desk.pricer.best_price)


@pytest.mark.parametrize(("settle", "sees_refusals"), [(60, True), (0, False)])
async def test_only_after_the_grace_period_are_refusals_seen(rig, settle, sees_refusals):
    async with rig.served(), rig.daemon(cycles=3, settle=settle, window=40, start_price=2e-4, floor=1.8e-4) as daemon:
        assert (daemon.desks[rig.names[2]].last["refused"] > 0) == sees_refusals


async def hang(request, handler):
    await asyncio.Event().wait()


def reply(**response):
    async def fault(request, handler):
        return web.Response(**response)

    return fault


def cut(place):
    async def fault(request, handler):
        text = (await handler(request)).text
        return web.Response(text=text[: place(text)])

    return fault


FAULTS = {
    "hanging metrics": ("service", hang),
    "hanging agent": ("agent", hang),
    "metrics 500": ("service", reply(status=500)),
    "an error page with status 200": ("service", reply(text="<html>Bad gateway</html>\n")),
    "an empty page": ("service", reply(text="")),
    "cut within a line": ("service", cut(lambda text: len(text) - 2)),
    "cut between lines": ("service", cut(lambda text: text.rindex(SERVED, 0, len(text) // 2))),
    "GraphQL errors": ("agent", reply(text='{"data": null, "errors": [{"message": "no"}]}')),
    "dropped fields": ("agent", reply(text='{"data": {}, "errors": null}')),
    "not JSON": ("agent", reply(text="ok")),
}


def assert_nothing_false_was_learnt(rig):
    """At these prices every deployment is always chosen, so any true reading is near its traffic."""
    for name, market in zip(rig.names, markets(3), strict=True):
        journal = live.history_of(rig.state, name)
        assert (abs(journal["queries"] / journal["seconds"] / market.traffic - 1) < 0.3).all()
        assert journal["price"].is_between(0.999e-6, 3.001e-6).all()
    assert all(row["queries"] for row in live.status(rig.state))


CHEAP = {"floor": 1e-6, "ceiling": 3e-6}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_failed_reading_is_never_learnt_and_the_daemon_recovers(rig, fault):
    target, middleware = FAULTS[fault]
    async with rig.served(), rig.daemon(cycles=2, timeout=0.3 if middleware is hang else 20, **CHEAP) as daemon:
        rig.faults[target] = middleware
        for _ in range(4 if fault == "cut between lines" else 2):
            await daemon.run_cycle()
            assert daemon.problem or fault == "cut between lines"
        rig.faults.clear()
        for _ in range(5):
            await daemon.run_cycle()
        assert not daemon.problem
    assert_nothing_false_was_learnt(rig)


@pytest.mark.parametrize("event", ["restart", "clock jump", "another writer", "state deleted"])
async def test_an_event_within_a_window_loses_at_most_that_window(rig, event):
    sleep = rig.clock.sleep

    async def eventful(seconds):
        await sleep(seconds / 2)
        if seconds == 50:
            rig.clock.sleep = sleep
            rig.stack.catch_up()
            if event == "restart":
                rig.stack.restart_service()
            elif event == "clock jump":
                rig.clock.epoch -= 86_400
            elif event == "another writer":
                rig.agent.setCostModel(None, {"deployment": rig.keys[0], "model": "default => 0.0003;"})
            else:
                for path in Path(rig.state).parent.glob("state.db*"):
                    path.unlink()
        await sleep(seconds / 2)

    async with rig.served(), rig.daemon(cycles=3, window=50, **CHEAP) as daemon:
        rig.clock.sleep = eventful
        await daemon.run_cycle()
        assert (daemon.desks[rig.names[0]].last["queries"] is None) == (event != "state deleted")
        for _ in range(3):
            await daemon.run_cycle()
        assert set(daemon.store.originals()) == set(rig.names)
        assert live.replay(rig.state, rig.names[0]).to_bytes() == daemon.desks[rig.names[0]].pricer.to_bytes()
    assert_nothing_false_was_learnt(rig)


async def test_one_deployments_failure_touches_no_other_and_it_learns_from_the_price_in_force(rig):
    rig.agent.models[rig.keys[0]] = "default => 0.00005;"
    store = rig.agent.setCostModel

    def picky(info, costModel):
        return store(info, costModel | ({"model": "bad"} if costModel["deployment"] == rig.keys[0] else {}))

    rig.agent.setCostModel = picky
    async with rig.served(), rig.daemon(cycles=6) as daemon:
        assert "Invalid cost model" in daemon.desks[rig.names[0]].problem
        assert live.history_of(rig.state, rig.names[0])["price"].to_list() == pytest.approx([5e-5] * 6)
        assert live.history_of(rig.state, rig.names[1])["price"].n_unique() > 3


async def test_allocations_come_and_go_without_compiling(rig):
    from tatonne.pricing.service.stepping import program_for

    (address, name), *_ = rig.agent.active.items()
    async with rig.served(), rig.daemon(cycles=4) as daemon:
        compiled, windows = program_for.cache_info().misses, daemon.desks[name].pricer.windows
        del rig.agent.active[address]
        for _ in range(3):
            await daemon.run_cycle()
        assert name not in daemon.desks
        rig.agent.active |= {"0x" + "AA" * 20: name, "0x" + "BB" * 20: name}
        for _ in range(2):
            await daemon.run_cycle()
        assert daemon.desks[name].pricer.windows > windows and daemon.desks[name].last["queries"] > 0
        assert program_for.cache_info().misses == compiled


async def test_what_can_never_work_stops_it_with_the_remedy(rig):
    async with rig.served():
        with pytest.raises(InputError, match="protocol-network"):
            async with rig.daemon(cycles=1, indexer_agent_protocol_network="eip155:1"):
                pytest.fail("it ran")
        rig.agent.several_networks = True
        with pytest.raises(InputError, match="several networks"):
            async with rig.daemon(cycles=1):
                pytest.fail("it ran")


async def test_its_pages_show_the_state_and_no_secret(rig, capsys):
    async with rig.served():
        secret = rig.urls["indexer_service_metrics_endpoint"].replace("//", "//user:hunter2@") + "?token=swordfish"
        settings = {
            "indexer_service_metrics_endpoint": secret,
            "indexer_database": "postgresql://u:hunter2@127.0.0.1:1/x",
        }
        logs.configure("DEBUG", True, rig.settings(**settings).secrets())
        async with rig.daemon(cycles=3, **settings) as daemon, aiohttp.ClientSession() as session:

            async def get(path):
                async with session.get(daemon.address + path) as response:
                    return response.status, await response.text()

            assert daemon.address.startswith("http://127.0.0.1:")
            pages = {path: await get(path) for path in ("/", "/health", "/prices", "/metrics")}
            rig.faults["service"] = reply(status=500)
            await daemon.run_cycle()
            pages["sick"] = await get("/health")
    assert [status for status, _ in pages.values()] == [200, 200, 200, 200, 503]
    assert "Believed demand" in pages["/"][1] and rig.names[2] in pages["/"][1]
    exported = {line.split("{")[0].split()[0] for line in pages["/metrics"][1].splitlines() if line[0] != "#"}
    assert exported >= {"bandit_reward", "bandit_price_multiplier", "bandit_mean", "bandit_stddev"}
    dashboard = (Path(__file__).parents[2] / "deploy" / "grafana.json").read_text()
    assert exported >= set(re.findall(r"tatonne_\w+", dashboard)) and json.loads(dashboard)["panels"]
    lines = capsys.readouterr().err.splitlines()
    assert {json.loads(line)["level"] for line in lines} == {"INFO", "WARNING"}
    assert not re.search("hunter2|swordfish", str([pages, lines]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "tatonne sandbox"),
        ("--agent http://127.0.0.1:1", "--metrics-url"),
        ("--agent user:hunter2@host", "http://"),
        ("--ceiling 0.001", "receipt cap"),
        ("--floor 1e-4 --ceiling 1e-5", "--floor"),
        ("--window soon", "window = 'soon'"),
        ("--manual 0.001", "DEPLOYMENT=PRICE"),
        ("--manual Qm=1e-5", "not a deployment id"),
        ("--counter calls_total --metrics-url http://127.0.0.1:1", "--start-price"),
    ],
)
def test_bad_settings_get_one_message(cli, arguments, cause):
    finished = cli("serve", *arguments.split())
    assert finished.refused(cause) and "hunter2" not in finished.stderr
