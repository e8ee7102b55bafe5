"""The venue for any metered service: products, webhooks, polling and holdouts."""

import asyncio
import json
from urllib.parse import parse_qs

import pytest
from aiohttp import web

from tatonne import live
from tests.live.rigs import get, hang, reply, run


async def test_each_plan_has_its_own_start_and_one_without_is_measured_and_left_alone(service):
    async with service.served():
        async with service.daemon(cycles=60, start_price=0.01, window="2h") as daemon:
            assert json.loads((await get(f"{daemon.address}/prices"))[1])["prices"].items() < service.prices.items()
            assert await daemon.stop() == []
        assert {plan for _, plan, _ in service.changes} == {"basic", "pro"}
        assert service.prices["basic"] > 0.012 and service.prices["pro"] < 0.028
        rows = {row["deployment"]: row for row in live.status(service.state)}
        assert rows["free"]["queries"] == pytest.approx(20 * 7200, rel=0.02) and "--config" in rows["free"]["note"]
        assert {plan: rows[plan]["total_revenue"] for plan in rows} == pytest.approx(service.paid)
        assert daemon.portfolio.products["pro"].pricer.buyers == "people" and not rows["pro"]["gain"]["proved"]
        assert not (await service.restore()).failures
    assert service.prices == service.old_prices


async def test_a_holdout_proves_the_gain(service):
    service.holdout_share, service.best["basic"] = 0.1, 0.03
    holdout = {"holdout_counter": 'calls_total{code="200",group="old"}', "holdout_share": 0.1}
    async with service.served(), service.daemon(cycles=80, only="basic", window="3h", longest_hold=1, **holdout):
        (row,) = live.status(service.state)
    truth = service.paid["basic"] / (service.clock.now() * 20 * 0.01 * (1 - 0.01 / 0.06)) - 1
    assert row["holdout"] == pytest.approx(0.1 * 20 * 10_800 * 5 / 6, rel=0.05)
    assert row["total_revenue"] == pytest.approx(service.paid["basic"])
    assert (row["gain"]["basis"], row["gain"]["proved"]) == ("holdout", True)
    assert row["gain"]["low"] < truth / 0.9 and truth < row["gain"]["high"]


async def test_a_webhook_takes_headers_from_the_environment_and_a_body_for_each_product(service, monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "sk_live_abcdef")
    awkward = 'a/"b" $price'
    body = '{"key": "price-$product", "amount": "$cents", "value": "$price", "text": "${price}"}'
    async with service.served():
        shaped = {
            "webhook": f"{service.billing}/plans/$product",
            "webhook_method": "patch",
            "webhook_body": body,
            "webhook_headers": ["Authorization: Bearer $BILLING_TOKEN"],
            "products": {awkward: {"start_price": 0.3}},
            "manual": {awkward: 0.29},
        }
        async with service.daemon(cycles=1, **shaped):
            ((method, path, headers, sent),) = service.requests
        as_form = shaped["webhook_headers"] + ["Content-Type: application/x-www-form-urlencoded"]
        await service.restore(**shaped | {"webhook_headers": as_form})
    assert (method, path, headers["Authorization"]) == (
        "PATCH",
        "/plans/a%2F%22b%22%20$price",
        "Bearer sk_live_abcdef",
    )
    assert json.loads(sent) == {"key": f"price-{awkward}", "amount": 29, "value": 0.29, "text": "0.29"}
    assert parse_qs(service.requests[1][3])["amount"] == ["30"]


async def test_a_scrape_carries_its_headers(service):
    async def guarded(request, handler):
        return await handler(request) if request.headers.get("X-Key") == "a:b, c" else web.Response(status=401)

    service.faults["metrics"] = guarded
    async with service.served(), service.daemon(cycles=1, scrape_headers="X-Key: a:b, c") as daemon:
        assert not daemon.problems


@pytest.mark.parametrize(
    ("statuses", "tries", "price"), [([503, 429], 3, 0.02), ([400], 1, 0.03), ([500] * 3, 3, None)]
)
async def test_a_webhook_is_tried_again_only_where_that_can_help(service, statuses, tries, price):
    keys = []

    async def flaky(request, handler):
        keys.append(request.headers["Idempotency-Key"])
        if len(keys) <= len(statuses):
            return web.Response(status=statuses[len(keys) - 1], headers={"Retry-After": "7"})
        return await handler(request)

    service.faults["webhook"] = flaky
    async with service.served(), service.daemon(cycles=1, manual="pro=0.02") as daemon:
        assert (len(keys), len(set(keys)), service.clock.now()) == (tries, 1, 120 + 7 * (tries - 1))
        assert daemon.portfolio.products["pro"].last["price"] == price and bool(daemon.problems) == (price != 0.02)


async def test_after_an_unanswered_write_it_learns_nothing_until_a_price_is_sure(service):
    async with service.served(), service.daemon(cycles=3, timeout=1, webhook_retries=0, buyers="machines") as daemon:
        service.faults["webhook"] = hang
        await run(daemon, 2)
        assert daemon.portfolio.products["pro"].last["price"] is None
        service.faults.clear()
        await run(daemon, 2)
        assert daemon.portfolio.products["pro"].last["price"] == service.prices["pro"] and not daemon.problems


async def test_without_a_webhook_a_price_is_in_force_once_it_is_fetched_and_restore_admits_it_cannot(service, cli):
    async with service.served():
        async with service.daemon(cycles=3, webhook=None, buyers="machines") as daemon:
            assert "has not fetched /prices" in daemon.problems[0]
            sleep = service.clock.sleep

            async def poll(seconds):
                service.charge(json.loads((await get(f"{daemon.address}/prices"))[1])["prices"])
                await sleep(seconds)

            service.clock.sleep = poll
            await run(daemon, 6)
            assert await daemon.stop() == [] and service.prices["pro"] == daemon.portfolio.products["pro"].safe_price
        finished = await asyncio.to_thread(cli, "restore", "--counter", "calls_total", "--state", service.state)
    assert (finished.returncode, finished.stdout) == (1, "") and "Set it to 0.03 yourself" in finished.stderr
    assert cli("restore", "--agent", service.billing, "--state", service.state).refused("another venue")


@pytest.mark.parametrize(
    ("typo", "flag"),
    [
        ({"counter_label": "pln"}, "--counter-label"),
        ({"holdout_counter": 'calls_total{group="olde"}', "holdout_share": 0.1}, "--holdout-counter"),
    ],
)
async def test_a_mistyped_label_is_a_problem_and_not_a_product_that_sells_nothing(service, typo, flag):
    async with service.served(), service.daemon(cycles=3, **typo) as daemon:
        assert flag in daemon.problems[0] and not service.changes


async def test_a_rejected_restore_can_be_tried_again(service):
    async with service.served():
        async with service.daemon(cycles=3, buyers="machines"):
            service.faults["webhook"] = reply(status=403)
        assert set((await service.restore()).failures) == {"basic", "pro"}
        service.faults.clear()
        assert (await service.restore()).restored == {"basic": "0.01", "pro": "0.03"}
