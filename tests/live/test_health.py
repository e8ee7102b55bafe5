"""The daemon never says that all is well when it is not, and its figures are right."""

import json
import re
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from tatonne import live
from tatonne.live import logs
from tatonne.live.program import running
from tatonne.live.watch.wording import summary
from tests.live.rigs import Indexer, get, reject, reply, run, sql


async def is_green(daemon):
    """By every sign, which must agree."""
    health, page, metrics = [await get(daemon.address + path) for path in ("/health", "/", "/metrics")]
    signs = {health[0] == 200, "All is well" in page[1], "\ntatonne_healthy 1.0" in metrics[1]}
    signs.add(live.overview(daemon.settings.state)["healthy"])
    assert len(signs) == 1 and (await get(f"{daemon.address}/alive"))[0] == 200
    return signs.pop()


async def assert_red_until_mended(daemon, mend, words):
    for _ in range(6):
        await daemon.run_cycle()
        assert not await is_green(daemon) and words in str(daemon.problems)
    mend()
    await run(daemon, 3)
    assert await is_green(daemon)


async def test_it_is_red_while_every_write_is_rejected(rig):
    async with rig.served(), rig.daemon(cycles=1) as daemon:
        assert await is_green(daemon)
        rig.faults["agent"] = reject("mutation")
        await assert_red_until_mended(daemon, rig.faults.clear, "was not posted")


async def test_it_is_red_while_every_receipt_is_refused(rig):
    async with rig.served(), rig.daemon(cycles=3) as daemon:
        rig.stack.is_sender_denied = True
        await assert_red_until_mended(daemon, lambda: setattr(rig.stack, "is_sender_denied", False), "escrow")


async def test_it_is_red_while_the_webhook_answers_401(service):
    async with service.served(), service.daemon(cycles=1, buyers="machines") as daemon:
        service.faults["webhook"] = reply(status=401)
        await assert_red_until_mended(daemon, service.faults.clear, "webhook: status 401")


async def test_it_is_red_while_the_receipts_table_is_denied_and_then_learns_fees(postgres, tmp_path):
    rig = Indexer(tmp_path, database=postgres, traffic=1)
    grant = "GRANT SELECT ON tap_horizon_receipts TO reader"
    sql(postgres, "DROP ROLE IF EXISTS reader", "CREATE ROLE reader LOGIN PASSWORD 'throwaway-secret'")
    sql(postgres, "GRANT USAGE ON SCHEMA public TO reader")
    async with rig.served(), rig.daemon(indexer_database=postgres.replace("//tatonne:", "//reader:")) as daemon:
        await assert_red_until_mended(daemon, lambda: sql(postgres, grant), "permission denied")
        last = daemon.portfolio.products[rig.names[0]].last
        assert last["price"] < 2e-5 and last["fees"] / last["queries"] == pytest.approx(2e-5)


async def test_a_database_without_our_receipts_is_a_problem(rig, tmp_path):
    other = tmp_path / "other.db"
    sql(other, "CREATE TABLE tap_horizon_receipts (id integer, collection_id text, value numeric)")
    async with rig.served(), rig.daemon(cycles=2, indexer_database=str(other)) as daemon:
        assert "has no receipts" in daemon.problems[0]


async def test_status_shows_the_price_in_force_while_a_window_is_open(rig):
    seen = []
    async with rig.served(), rig.daemon(cycles=1, window=70) as daemon:
        rig.midway(lambda: seen.extend(row["price_now"] for row in live.status(rig.state)))
        await daemon.run_cycle()
    assert sorted(seen) == pytest.approx(sorted(map(rig.price, range(3)))) and min(seen) > 0


async def test_status_does_not_vouch_for_a_daemon_that_has_died(rig, cli):
    rig.clock.epoch -= 3600
    async with rig.served(), rig.daemon(cycles=2):
        pass
    assert "it has died" in cli("status", "--state", rig.state).stdout and not live.overview(rig.state)["healthy"]


async def test_revenue_counts_the_settling_time_and_outlasts_a_restart(tmp_path):
    rig = Indexer(tmp_path, database=str(tmp_path / "indexer.db"), traffic=2)
    async with rig.served():
        for _ in range(2):
            async with rig.daemon(cycles=15) as daemon:
                await daemon.stop()
    totals = {row["deployment"]: row["total_revenue"] for row in live.status(rig.state)}
    assert [totals[name] for name in rig.names] == pytest.approx(rig.stack.fees, rel=1e-6)


async def test_a_dry_run_with_no_model_shows_what_it_measured(rig, cli):
    async with rig.served(), rig.daemon(cycles=2, dry_run=True):
        (row,) = cli("status", rig.keys[0], "--state", rig.state, "--json").json["deployments"]
        shown = cli("status", rig.names[0], "--state", rig.state).stdout
    assert (row["price"], row["gain"], len(row["history"])) == (0, None, 2) and 500 < row["queries"] < 700
    assert f" {row['queries']:.0f} " in shown and "It would ask" in shown and "GRT a query" in shown


async def test_the_gain_is_proved_by_controls_and_its_interval_holds_the_truth(tmp_path, cli):
    rig = Indexer(tmp_path, database=str(tmp_path / "indexer.db"), traffic=2)
    rig.agent.models["global"] = "default => 0.0001;"
    async with rig.served(), rig.daemon(cycles=150, only=rig.names[0], longest_hold=1) as daemon:
        metrics = (await get(f"{daemon.address}/metrics"))[1]
    (row,) = live.overview(rig.state, history=150)["deployments"]
    gain, truth = row["gain"], sum(window["revenue"] for window in row["history"]) / (150 * 120 * 1e-4) - 1
    assert (gain["basis"], gain["proved"]) == ("controls", True) and 0 < gain["low"] < truth < gain["high"]
    prices = {
        purpose: [w["price"] for w in row["history"] if w["purpose"] == purpose] for purpose in ("control", "probe")
    }
    assert len(prices["control"]) >= 10 and prices["control"] == pytest.approx([1e-4] * len(prices["control"]))
    assert max(prices["probe"]) > 2e-4 and f'tatonne_gain_low{{deployment="{rig.names[0]}"}} {gain["low"]}' in metrics
    assert "The gain is proved." in cli("status", rig.names[0], "--state", rig.state).stdout


async def test_without_receipts_it_claims_no_proof(rig):
    async with rig.served(), rig.daemon(cycles=60, only=rig.names[0]) as daemon:
        page, metrics = [(await get(daemon.address + path))[1] for path in ("/", "/metrics")]
    assert not live.status(rig.state)[0]["gain"]["proved"] and "tatonne_gain_low{" not in metrics
    assert "Give --indexer-database" in page
    autoagoras = {"bandit_reward", "bandit_price_multiplier", "bandit_mean", "bandit_stddev"}
    assert set(re.findall(r"^bandit_\w+", metrics, re.MULTILINE)) == autoagoras


async def test_without_controls_it_gives_no_figure_for_the_gateway(tmp_path):
    rig = Indexer(tmp_path, database=str(tmp_path / "indexer.db"), traffic=1)
    async with rig.served(), rig.daemon(cycles=5, controls=False):
        assert [row["gain"]["value"] for row in live.status(rig.state)] == [None] * 3


async def test_its_pages_show_no_secret(rig, capsys):
    async with rig.served():
        secret = rig.given["indexer_service_metrics_endpoint"].replace("//", "//user:hunter2@") + "?token=swordfish"
        settings = {"indexer_service_metrics_endpoint": secret, "scrape_headers": "X-Key: open-sesame"}
        logs.configure("DEBUG", True, rig.settings(**settings).secrets())
        async with rig.daemon(cycles=2, **settings) as daemon:
            assert daemon.address.startswith("http://127.0.0.1:")
            rig.faults["metrics"] = reply(status=500)
            rig.faults["agent"] = reply(text='{"errors": [{"message": "open-sesame is wrong"}]}')
            await daemon.run_cycle()
            pages = [await get(daemon.address + path) for path in ("/", "/health", "/prices", "/metrics")]
    assert [status for status, _ in pages] == [200, 503, 200, 200]
    lines = capsys.readouterr().err.splitlines()
    assert {json.loads(line)["level"] for line in lines} == {"INFO", "WARNING"}
    assert not re.search("hunter2|swordfish|open-sesame", str([pages, lines, live.overview(rig.state)]))


async def test_the_page_fits_a_phone_keeps_its_place_and_notices_a_dead_daemon(service, chromium):
    hostile = "<img src=x onerror=alert(1)>"
    for plans in (service.prices, service.old_prices, service.best):
        plans[hostile] = 0.02
    async with service.served(), async_playwright() as playwright:
        browser = await playwright.chromium.launch(**chromium)
        page, errors = await browser.new_page(viewport={"width": 360, "height": 640}), []
        page.on("pageerror", lambda error: errors.append(error))
        await page.clock.install()
        async with running(service.settings(buyers="machines", currency="EUR"), service.clock) as daemon:
            await run(daemon, 20)
            await page.goto(f"{daemon.address}/?name=pro")
            assert await page.evaluate("document.documentElement.scrollWidth") <= 360
            assert await page.locator("figure svg").count() == 3 and await page.locator("img").count() == 0
            assert await page.locator("path.probe").get_attribute("d")
            text = await page.inner_text("main")
            assert all(words in text for words in ("Old price", "0.03", "EUR a sale", "EUR an hour", hostile))

            await page.evaluate("scrollTo(0, 700)")
            await daemon.run_cycle()
            await page.clock.run_for(10_000)
            await page.get_by_text("Cycle 21,").wait_for()
            assert (await page.evaluate("scrollY"), await page.inner_text("h2")) == (700, "pro")
        await page.clock.run_for(10_000)
        await page.get_by_text("The daemon does not answer").wait_for()
        assert "All is well" not in await page.inner_text("main") and not errors


async def test_dockers_health_check_passes_while_a_restart_would_not_help(rig):
    path = re.search(r"8470(/\w+)", (Path(__file__).parents[2] / "deploy" / "Dockerfile").read_text())[1]
    rig.faults["metrics"] = reply(status=500)
    async with rig.served(), rig.daemon(cycles=1) as daemon:
        assert daemon.problems and (await get(daemon.address + path))[0] == 200
        rig.clock.elapsed += 3600
        assert (await get(daemon.address + path))[0] == 503


def test_the_summary_counts_only_gains_and_losses_that_are_proved():
    def product(basis, low, high):
        return {"gain": {"basis": basis, "low": low, "high": high, "proved": basis == "controls" and low > 0}}

    won, lost, unsure = product("controls", 0.1, 0.3), product("holdout", -0.3, -0.1), product("controls", -0.1, None)
    others = [unsure, product("asks", -0.3, -0.1), {"gain": None}]
    assert summary([won, lost, *others]).endswith("proved for 1 of the 5 products, and a loss for 1.")
    assert summary(others).endswith("proved for none of the 3 products.")
    assert summary([won]) == ""
