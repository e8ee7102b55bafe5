"""Without fresh evidence, the daemon holds a price that has sold."""

import asyncio

import pytest

from tatonne import live
from tests.live.rigs import reject, reply, run


async def run_until_a_dead_probe(rig, daemon):
    for _ in range(100):
        await daemon.run_cycle()
        if not all(rig.sells()):
            return
    pytest.fail("it never probed above a cliff")


def has_sold(rig, index):
    """Whether the price in force is one at which the journal shows sales."""
    journal = live.history_of(rig.state, rig.names[index])
    return any(row["queries"] and row["price"] == pytest.approx(rig.price(index)) for row in journal.to_dicts())


async def test_with_the_metrics_dead_it_goes_back_to_a_price_that_has_sold_and_says_so(rig):
    async with rig.served(), rig.daemon(start_price=5e-5) as daemon:
        await run_until_a_dead_probe(rig, daemon)
        rig.faults["metrics"] = reply(status=502)
        await run(daemon, 2)
        rows = len(rig.agent.history)
        await run(daemon, 10)
        assert len(rig.agent.history) == rows and all(rig.sells()) and all(has_sold(rig, index) for index in range(3))
        assert "status 502" in (await daemon.stop())[0]


@pytest.mark.parametrize("page", [reply(status=404), reply(text="# TYPE other counter\nother 1\n"), reply(text="")])
async def test_with_a_wrong_metrics_url_it_writes_nothing_and_exits_with_1(rig, cli, page):
    rig.faults["metrics"] = page
    async with rig.served():
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in rig.given.items() if value]
        timing = ["--window=1ms", "--settle=0", "--cycles=8", "--metrics-port=0"]
        finished = await asyncio.to_thread(cli, "serve", *flags, *timing)
    assert (finished.returncode, rig.agent.history) == (1, [])
    assert "stopped with a problem" in finished.stderr and "not measured" in cli("status").stdout


async def test_a_service_that_has_sold_nothing_since_its_restart_has_no_series_and_the_price_comes_down(rig):
    rig.agent.models["global"] = "default => 0.0008;"
    rig.stack.restart_service()
    async with rig.served(), rig.daemon(cycles=1) as daemon:
        assert "handler" not in rig.stack.metrics() and not daemon.problems
        await run(daemon, 30)
        await daemon.stop()
    assert all(rig.sells())


@pytest.mark.parametrize("cycles", [1, 2, 3, 4, 6, 9])
async def test_an_early_stop_leaves_a_price_that_has_sold(rig, cycles):
    rig.agent.models["global"] = "default => 0.00009;"
    async with rig.served(), rig.daemon() as daemon:
        daemon.settings = daemon.settings.replace(cycles=cycles)
        assert await daemon.run() == []
    assert all(rig.sells()) and all(rig.price(index) == 0 or has_sold(rig, index) for index in range(3))


@pytest.mark.parametrize(("failing", "is_stranded"), [("Allocations", False), ("query {", False), ("mutation", True)])
async def test_a_stop_needs_no_list_and_reports_a_probe_that_it_could_not_replace(rig, failing, is_stranded):
    async with rig.served(), rig.daemon(start_price=5e-5) as daemon:
        await run_until_a_dead_probe(rig, daemon)
        rig.faults["agent"] = reject(failing)
        serving = asyncio.create_task(daemon.run())
        await asyncio.sleep(0)
        serving.cancel()
        problems = await serving
    assert (not all(rig.sells()), "was not posted" in str(problems)) == (is_stranded, is_stranded)


async def test_after_a_kill_a_probe_is_replaced_even_if_allocations_cannot_be_listed(rig):
    async with rig.served():
        async with rig.daemon(start_price=5e-5) as daemon:
            await run_until_a_dead_probe(rig, daemon)
        rig.faults["agent"] = reject("Allocations")
        async with rig.daemon(cycles=1) as daemon:
            assert all(rig.sells()) and "cannot list allocations" in daemon.problems[0]


@pytest.mark.parametrize(("cause", "cycles"), [("denied", 30), ("idle", 10), ("idle", 100), ("a third refused", 30)])
async def test_trouble_that_is_not_the_prices_fault_does_not_cut_it(rig, cause, cycles):
    async with rig.served(), rig.daemon(cycles=50, only=rig.names[0], start_price=1e-4) as daemon:
        product = daemon.portfolio.products[rig.names[0]]
        before, rows = product.safe_price, len(rig.agent.history)
        rig.stack.is_sender_denied, rig.gateway.traffic = cause == "denied", 10.0 * (cause != "idle")
        rig.gateway.refused_share = (cause == "a third refused") / 3
        prices = []
        for _ in range(cycles):
            await daemon.run_cycle()
            prices.append(rig.price(0))
        assert sum(price > 0.75 * before for price in prices) > 0.65 * cycles
        assert cycles > 30 or min(prices) > before / 4.01
        if cause != "a third refused":
            assert len(rig.agent.history) - rows <= {10: 6, 30: 12, 100: 32}[cycles]
            assert product.safe_price == pytest.approx(before, rel=0.1)
        assert bool(daemon.problems) == (cause == "denied")

        rig.stack.is_sender_denied, rig.gateway.traffic, rig.gateway.refused_share = False, 10.0, 0.0
        paid, began = rig.stack.fees[0], rig.clock.now()
        await run(daemon, 30)
        assert (rig.stack.fees[0] - paid) / (rig.clock.now() - began) > 0.65 * 2e-4 * 10


async def test_a_budget_that_really_falls_tenfold_is_found(rig):
    async with rig.served(), rig.daemon(cycles=40, only=rig.names[0], start_price=1e-4) as daemon:
        rig.gateway.cliffs[0] = 2e-5
        await run(daemon, 60)
        await daemon.stop()
    assert 1.5e-5 < rig.price(0) <= 2e-5


async def test_a_deployment_with_no_price_and_no_traffic_is_never_written(rig):
    rig.gateway.traffic = 0
    async with rig.served(), rig.daemon(cycles=20):
        assert rig.agent.history == []
