"""The daemon on The Graph: its limits, and what it learns when things go wrong."""

from pathlib import Path

import numpy as np
import pytest
from aiohttp import web

from tatonne import InputError, live
from tatonne.live.deployments import as_hex, as_qm
from tatonne.live.logs import log
from tatonne.live.venues.graph import SERVED
from tests.live.rigs import hang, reply, run, sql


def test_deployment_ids_convert_as_the_agent_does():
    assert as_qm("0x" + "AB" * 32) == "QmZtnFaddFtzGNT8BxdHVbQrhSFdq1pWxud5z4fA4kxfDt"
    assert as_hex("QmZtnFaddFtzGNT8BxdHVbQrhSFdq1pWxud5z4fA4kxfDt") == "0x" + "ab" * 32


async def test_products_past_the_limit_are_left_alone_with_a_warning(rig, monkeypatch, caplog):
    monkeypatch.setattr("tatonne.live.portfolio.MOST_PRODUCTS", 2)
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    async with rig.served(), rig.daemon(cycles=2) as daemon:
        assert len(daemon.portfolio.products) == 2
    assert "only the first 2 are priced" in caplog.text


async def test_it_starts_from_the_price_set_and_keeps_its_limits(rig):
    rig.agent.models |= {rig.keys[0]: "default => 0.00002;", "global": "default => 0.00003;"}
    limits = {"floor": 1e-5, "ceiling": 1e-4, "max_step": 1.3, "exclude": rig.names[2], "controls": False}
    async with rig.served(), rig.daemon(cycles=1, **limits) as daemon:
        assert rig.agent.history == []  # it first measures the prices that it found
        assert [each.ledger.old_price for each in daemon.portfolio.products.values()] == pytest.approx([2e-5, 3e-5])
        await run(daemon, 40)
    prices = np.array([2e-5, *rig.written(0)])
    assert prices.min() >= 1e-5 and prices.max() == pytest.approx(1e-4) and len(prices) < 35
    assert np.abs(np.diff(np.log(prices))).min() > 0 and np.abs(np.diff(np.log(prices))).max() < np.log(1.3001)
    assert rig.keys[2] not in rig.agent.models


async def test_only_and_each_products_own_terms(rig):
    own = {rig.keys[0]: {"start_price": 4e-5, "ceiling": 1.05e-4, "tick": 1e-5}, rig.names[1]: {"cost": 3e-5}}
    async with rig.served(), rig.daemon(cycles=25, only=rig.names[:2], products=own):
        ticks = np.array(rig.written(0)) / 1e-5
        assert ticks == pytest.approx(ticks.round()) and ticks.max() == pytest.approx(10)
        assert min(rig.written(1)) >= 3e-5 * 0.99999 and rig.written(2) == []


async def test_a_dry_run_writes_nothing_and_a_manual_price_is_held(rig):
    async with rig.served():
        async with rig.daemon(dry_run=True, cycles=5) as daemon:
            assert await daemon.stop() == []
        assert rig.agent.history == []
        async with rig.daemon(manual=f"{rig.keys[1]}=0.00009", cycles=5):
            assert rig.written(1) == [pytest.approx(0.00009)]
            assert live.status(rig.state)[0]["cycle"] == 10


def cut(place):
    async def fault(request, handler):
        text = (await handler(request)).text
        return web.Response(text=text[: place(text)])

    return fault


FAULTS = {
    "hanging metrics": ("metrics", hang),
    "hanging agent": ("agent", hang),
    "metrics 500": ("metrics", reply(status=500)),
    "an error page with status 200": ("metrics", reply(text="<html>Bad gateway</html>\n")),
    "an empty page": ("metrics", reply(text="")),
    "cut within a line": ("metrics", cut(lambda text: len(text) - 2)),
    "cut between lines": ("metrics", cut(lambda text: text.rindex(SERVED, 0, len(text) // 2))),
    "GraphQL errors": ("agent", reply(text='{"data": null, "errors": [{"message": "no"}]}')),
    "dropped fields": ("agent", reply(text='{"data": {}, "errors": null}')),
    "not JSON": ("agent", reply(text="ok")),
}
CHEAP = {"floor": 1e-6, "ceiling": 3e-6, "start_price": 2e-6}


def assert_nothing_false_was_learnt(rig):
    """At these prices every deployment gets all of its traffic."""
    for name in rig.names:
        journal = live.history_of(rig.state, name)
        assert (abs(journal["queries"] / journal["seconds"] / rig.gateway.traffic - 1) < 0.3).all()
        assert journal["price"].is_between(0.999e-6, 3.001e-6).all()
    assert all(row["queries"] for row in live.status(rig.state))


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_failed_reading_is_never_learnt_and_the_daemon_recovers(rig, fault):
    target, middleware = FAULTS[fault]
    async with rig.served(), rig.daemon(cycles=2, timeout=1 if middleware is hang else 20, **CHEAP) as daemon:
        rig.faults[target] = middleware
        for _ in range(2):
            await daemon.run_cycle()
            assert daemon.problems
        rig.faults.clear()
        await run(daemon, 4)
        assert not daemon.problems
    assert_nothing_false_was_learnt(rig)


@pytest.mark.parametrize("event", ["restart", "clock jump", "another writer", "state deleted"])
async def test_an_event_within_a_window_loses_at_most_that_window(rig, event):
    def happen():
        rig.stack.catch_up()
        if event == "restart":
            rig.stack.restart_service()
        elif event == "clock jump":
            rig.clock.epoch -= 86_400
        elif event == "another writer":
            rig.set(0, "default => 0.000001;")
        else:
            for path in Path(rig.state).parent.glob("state.db*"):
                path.unlink()

    async with rig.served(), rig.daemon(cycles=3, window=70, **CHEAP) as daemon:
        product = daemon.portfolio.products[rig.names[0]]
        rig.midway(happen)
        await daemon.run_cycle()
        assert not product.has_fresh_evidence
        await run(daemon, 3)
        assert product.has_fresh_evidence
        assert len(sql(rig.state, "SELECT name FROM tatonne_deployments WHERE touched")) == 3
        assert live.replay(rig.state, rig.names[0]).to_bytes() == product.pricer.to_bytes()
    assert_nothing_false_was_learnt(rig)


async def test_one_deployments_failure_touches_no_other_and_it_learns_from_the_price_in_force(rig):
    rig.agent.models[rig.keys[0]] = "default => 0.00005;"
    store = rig.agent.setCostModel

    def picky(info, costModel):
        return store(info, costModel | ({"model": "bad"} if costModel["deployment"] == rig.keys[0] else {}))

    rig.agent.setCostModel = picky
    async with rig.served(), rig.daemon(cycles=8) as daemon:
        (problem,) = daemon.problems
        assert problem.startswith(rig.names[0]) and "Invalid cost model" in problem
        assert live.history_of(rig.state, rig.names[0])["price"].to_list() == pytest.approx([5e-5] * 8)
        assert live.history_of(rig.state, rig.names[1])["price"].n_unique() > 2


async def test_allocations_come_and_go(rig):
    (address, name), *_ = rig.agent.active.items()
    async with rig.served(), rig.daemon(cycles=4) as daemon:
        windows = daemon.portfolio.products[name].pricer.windows
        del rig.agent.active[address]
        await run(daemon, 3)
        assert name not in daemon.portfolio.products and not daemon.problems
        rig.agent.active |= {"0x" + "AA" * 20: name, "0x" + "BB" * 20: name}
        await run(daemon, 2)
        product = daemon.portfolio.products[name]
        assert product.pricer.windows > windows and product.last["queries"] > 0


async def test_what_can_never_work_stops_it_with_the_remedy(rig):
    async with rig.served():
        with pytest.raises(InputError, match="protocol-network"):
            async with rig.daemon(cycles=1, indexer_agent_protocol_network="eip155:1"):
                pytest.fail("it ran")
        rig.agent.several_networks = True
        with pytest.raises(InputError, match="several networks"):
            async with rig.daemon(cycles=2):
                pytest.fail("it ran")


async def test_once_a_price_has_settled_it_writes_far_less_and_still_follows_the_market(rig):
    async with rig.served(), rig.daemon(cycles=400, only=rig.names[0], start_price=1e-4) as daemon:
        before = len(rig.agent.history), rig.stack.fees[0], rig.clock.now()
        await run(daemon, 200)
        assert len(rig.agent.history) - before[0] < 200 / 10
        assert (rig.stack.fees[0] - before[1]) / (rig.clock.now() - before[2]) > 0.9 * 2e-4 * rig.gateway.traffic
        rig.gateway.cliffs[0] = 1.4e-4
        await run(daemon, 30)
        assert 1.2e-4 < daemon.portfolio.products[rig.names[0]].safe_price <= 1.4e-4
